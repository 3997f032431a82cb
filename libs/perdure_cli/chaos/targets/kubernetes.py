"""A namespace that runs deploy/k8s."""

import asyncio
import base64
import contextlib
import signal
from collections.abc import AsyncIterator, Collection
from functools import partial
from pathlib import Path

import httpx

from perdure._api import Api, Document
from perdure._http import HttpClient
from perdure_cli.chaos.ledger import read_ledger
from perdure_cli.chaos.targets import LOG_STREAM, Power, ledger_pod
from perdure_cli.chaos.targets.kubectl import Kubectl, KubectlFailed
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_cli.stack.ports import LOOPBACK, Ports
from perdure_cli.stack.services import SERVICES
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

_OURS = "app.kubernetes.io/part-of=perdure"
_ROLE = "app.kubernetes.io/component"
_ROLES = ("nats", "postgres", *SERVICES)
_GATEWAY = "perdure-gateway"
_MONITOR_PORT = 8222


class Kubernetes:
    def __init__(self, kubectl: Kubectl) -> None:
        why = "kubectl only deletes and signals pods; leave out --namespace for a scratch stack"
        self.lacks = dict.fromkeys((Power.NETWORK, Power.DISK, Power.DATA), why)
        self.ledger = ""
        self._kubectl = kubectl
        self._url = self._token = self._ledger_pod = ""

    @contextlib.asynccontextmanager
    async def attach(self) -> AsyncIterator[None]:
        executor = await self._survey()
        secret = await self._kubectl.get("secret", "perdure")
        self._token = base64.b64decode(secret["data"]["admin-token"]).decode()
        remote_port = (await self._kubectl.get("service", _GATEWAY))["spec"]["ports"][0]["port"]
        async with ledger_pod.ledger_pod(self._kubectl, executor) as (self._ledger_pod, host):
            self.ledger = f"[{host}]" if ":" in host else host
            self.ledger += f":{ledger_pod.PORT}"
            with Ports() as ports:
                self._url = f"http://{LOOPBACK}:{(port := ports.claim())}"
                tunnel = asyncio.create_task(patiently(partial(self._tunnel, remote_port, port)))
                try:
                    yield
                finally:
                    tunnel.cancel()
                    await asyncio.wait([tunnel])

    def connect(self) -> Api:
        return Api(self._url, self._token)

    async def members(self, role: str) -> list[str]:
        return sorted(name for name, pod in (await self._pods(role)).items() if _is_ready(pod))

    async def leader(self, stream: str | None) -> str:
        report = await self._ask_nats()
        group = _streams(report).get(stream, {}) if stream else report.get("meta_cluster", {})
        if not group.get("leader"):
            raise NotYet(f"{stream or 'NATS'} has no leader")
        return str(group["leader"])

    async def log_streams(self) -> list[str]:
        names = sorted(
            one for one in _streams(await self._ask_nats()) if one.startswith(LOG_STREAM)
        )
        if not names:
            raise NotYet("NATS lists no streams")
        return names

    async def send(self, members: list[str], number: signal.Signals) -> None:
        pods = await self._pods(*_ROLES)
        await asyncio.gather(*(self._send(pods[one], number) for one in members if one in pods))

    async def check_whole(self, role: str, excused: Collection[str] = ()) -> None:
        sets = await self._kubectl.get("deployments,statefulsets", _selector(role))
        wanted = sum(each["spec"]["replicas"] for each in sets["items"])
        ready = len(set(await self.members(role)).difference(excused))
        if ready < max(wanted, 1) - len(excused):
            raise NotYet(f"{ready} of {wanted} {role} pods are ready")

    async def read_ledger(self) -> list[bytes]:
        async with self._kubectl.forward(f"pod/{self._ledger_pod}", ledger_pod.PORT) as (port, _):
            return await read_ledger(LOOPBACK, port)

    async def save_logs(self, folder: Path) -> None:
        """Those of the pods that were deleted went with them."""
        await asyncio.to_thread(folder.mkdir, exist_ok=True)
        for name in await self._pods(*_ROLES):
            with contextlib.suppress(KubectlFailed):
                (folder / f"{name}.log").write_text(await self._kubectl.run("logs", name))

    async def _survey(self) -> Document:
        """Find out what can be done here, and return an executor's pod."""
        pods = {role: list((await self._pods(role)).values()) for role in _ROLES}
        if not pods["executor"]:
            raise Refusal(
                Code.NOT_FOUND,
                f"The namespace {self._kubectl.namespace} has no executor pod. Check its name, and "
                "kubectl's current context.",
            )
        if len(pods["nats"]) < 2:
            self.lacks[Power.CLUSTER] = "the namespace has no NATS cluster"
        if not pods.pop("postgres"):
            self.lacks[Power.POSTGRES] = "PostgreSQL is not in the namespace"
        if not all(_takes_signals(pod) for some in pods.values() for pod in some):
            why = (
                "a container's first process ignores SIGSTOP; set shareProcessNamespace on the pods"
            )
            self.lacks[Power.FREEZE] = why
        return pods["executor"][0]

    async def _pods(self, *roles: str) -> dict[str, Document]:
        pods = (await self._kubectl.get("pods", _selector(*roles)))["items"]
        living = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
        return {pod["metadata"]["name"]: pod for pod in living}

    async def _send(self, pod: Document, number: signal.Signals) -> None:
        name, short_name = pod["metadata"]["name"], number.name.removeprefix("SIG")
        signal_all = partial(self._kubectl.run, "exec", name, "--", "sh", "-c")
        delete = partial(self._kubectl.run, "delete", "pod", name, "--ignore-not-found")
        if number == signal.SIGTERM:
            await delete()
        elif number == signal.SIGKILL:
            if _takes_signals(pod):
                with contextlib.suppress(KubectlFailed):  # The shell may die with its container.
                    await signal_all("kill -KILL -1")
            # Forced, a server's successor could open the volume while the server still has it.
            has_volume = pod["metadata"]["labels"][_ROLE] not in SERVICES
            await delete(*(["--grace-period=1"] if has_volume else ["--grace-period=0", "--force"]))
        elif _takes_signals(pod):
            await signal_all(f"kill -{short_name} -1")
        else:
            raise NotYet(f"{name} no longer has shareProcessNamespace, so it ignores {number.name}")

    async def _tunnel(self, remote_port: int, port: int) -> None:
        """A tunnel leads to one pod, and breaks when that goes."""
        async with self._kubectl.forward(f"service/{_GATEWAY}", remote_port, port) as (_, broken):
            await broken
        raise NotYet

    async def _ask_nats(self) -> Document:
        if not (node := min(await self.members("nats"), default="")):
            raise NotYet("No NATS pod is ready")
        async with (
            self._kubectl.forward(f"pod/{node}", _MONITOR_PORT) as (port, _),
            HttpClient(trust_env=False) as client,
        ):
            try:
                response = await client.get(f"http://{LOOPBACK}:{port}/jsz?streams=true")
                report: Document = response.raise_for_status().json()
            except httpx.HTTPError as error:
                raise NotYet(f"{node} does not report on its streams: {error!r}") from None
        return report


def _selector(*roles: str) -> str:
    return f"--selector={_OURS},{_ROLE} in ({','.join(roles)})"


def _takes_signals(pod: Document) -> bool:
    """If so, `kill -1` in it reaches its server, and nothing outside the pod."""
    return bool(pod["spec"].get("shareProcessNamespace"))


def _is_ready(pod: Document) -> bool:
    conditions = pod["status"].get("conditions", ())
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def _streams(report: Document) -> dict[str, Document]:
    """Each stream's group of servers, by the stream's name."""
    accounts = report.get("account_details", ())
    streams = (stream for account in accounts for stream in account.get("stream_detail", ()))
    return {stream["name"]: stream.get("cluster", {}) for stream in streams}


@contextlib.asynccontextmanager
async def namespace(name: str) -> AsyncIterator[Kubernetes]:
    target = Kubernetes(Kubectl(name))
    try:
        async with target.attach():
            async with target.connect() as api:
                await patiently(api.apps, limits.CHAOS_HEAL_SECONDS)
            yield target
    except NotYet as fault:
        raise Refusal(Code.UNAVAILABLE, f"The namespace {name} cannot be used. {fault}") from None
