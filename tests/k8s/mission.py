"""The parcel mission, with `kubectl delete pod --force` as the kill."""

import shutil

from perdure._api import Api
from perdure_cli.app_folder import read_app
from perdure_cli.mission.checks import run_checks
from perdure_cli.mission.steps import Steps
from perdure_cli.stack.waiting import poll
from tests.k8s.installation import COMPONENT, OURS
from tests.k8s.programs import ROOT
from tests.support.waiting import SECONDS


def failed_checks(installation, folder):
    app = shutil.copytree(ROOT / "examples" / "parcel", folder / "parcel")
    # Even a forced deletion sends SIGTERM first, and the cut must outlast the kubelet's delay.
    before, after = (app / "parcel.py").read_text().split("asyncio.sleep(3)")
    (app / "parcel.py").write_text(f"{before}asyncio.sleep(20){after}")
    mission = PodMission(installation)
    mission.run(read_app(app))
    checks = run_checks(mission.evidence)
    for check in checks:
        print("pass" if check["ok"] else "FAIL", f"{check['name']}: {check['saw']}")
    return [check for check in checks if not check["ok"]]


class PodMission(Steps):
    def __init__(self, installation):
        super().__init__(print)
        self._installation = installation

    def _up(self):
        self._installation.settle()
        pids = self._installation.node.containers()
        stack = []
        for pod in self._installation.pods():
            container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
            role = pod["metadata"]["labels"][COMPONENT]
            stack.append({"role": role, "pid": pids[container], "pod": pod["metadata"]["name"]})
        return stack

    def _api(self):
        return Api(*self._installation.address())

    def _kill(self):
        said = self._installation.kubectl(
            "delete", "pod", f"--selector={OURS}", "--force", "--wait=false", "--output=name"
        )
        seen = self.evidence
        seen.signals = [one for one in seen.first_stack if f"pod/{one['pod']}" in said.split()]
        self._say(f"4. The Start has no End yet. Deleted by force: {', '.join(said.split())}")
        seen.survivors = poll(self._survivors, lambda pids: not pids, SECONDS)

    def _survivors(self):
        # Kubernetes forgets such a pod at once, so ask the container runtime.
        running = self._installation.node.containers().values()
        return [one["pid"] for one in self.evidence.first_stack if one["pid"] in running]
