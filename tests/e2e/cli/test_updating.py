import subprocess

import pytest

from tests.support.apps import unique
from tests.support.stack import PERDURE
from tests.support.waiting import until

CODE = """
import perdure

@perdure.tool
async def double(n: int) -> int:
    return 2 * n

@perdure.agent
class Sum:
    def __init__(self, name: str) -> None:
        self.seen = []

    async def plain(self) -> int:
        return {plain}

    async def doubled(self) -> int:
        return await double(n={n})

    @perdure.read_only
    async def peek(self) -> None:
        self.seen.append(1)
"""


class App:
    def __init__(self, folder):
        self.name, self.folder = unique("app"), folder
        manifest = (
            f"app: {self.name}\nmodules: [main]\nagents: {{Sum: {{tools: {{double: {{}}}}}}}}"
        )
        (folder / "perdure.yaml").write_text(manifest)
        self.steady, self.fragile = f"{self.name}/Sum/steady", f"{self.name}/Sum/fragile"
        self.save()

    def save(self, plain=1, n=1, more=""):
        (self.folder / "main.py").write_text(CODE.format(plain=plain, n=n) + more)

    def invoke_both(self, run):
        results = (
            run("invoke", self.steady, "plain").json,
            run("invoke", self.fragile, "doubled").json,
        )
        until(lambda: len(run("agent", "list", "--app", self.name, "--json").json) == 2)
        return results


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app").mkdir()
    return App(tmp_path / "app")


def test_a_check_names_who_would_diverge_and_changes_nothing(run, app):
    run("deploy", app.folder)
    app.invoke_both(run)
    app.save(more="# Only a comment.")
    assert "2 of 2" in run("deploy", "--check", app.folder).out
    app.save(plain=5, n=5)
    report = run("deploy", "--check", app.folder, status=1).out
    assert f"{app.fragile} cannot move" in report
    assert "double" in report
    assert "1 of its past invocations would now return something else" in report
    assert app.invoke_both(run) == (1, 2)
    assert run("invoke", f"{app.name}/Sum/new", "plain").json == 1


def test_an_update_of_all_carries_on_past_one_that_fails(run, app):
    first = run("deploy", app.folder, "--json").json["revision"]
    app.invoke_both(run)
    app.save(plain=5, n=5, more="import tenacity")
    assert "tenacity " in run("deploy", app.folder).out
    report = run("agent", "update", "--all", "--app", app.name, status=1)
    assert report.err.startswith(f"{app.fragile} cannot move")
    assert report.out.startswith(f"{app.steady} moved from {first}")
    assert report.out.endswith("would now return something else.\nAgents updated: 1 of 2.\n")
    assert app.invoke_both(run) == (5, 2)
    run("agent", "update", app.fragile, "--by", "snapshot")
    [back] = run("agent", "update", app.steady, "--revision", first, "--json").json
    assert (back["revision"], back["error"]) == (first, None)
    assert app.invoke_both(run) == (1, 10)


class Watcher(subprocess.Popen):
    def __init__(self, stack, folder):
        # It must use the local stack's own address and token, whatever the environment says.
        env = stack.env | {"PERDURE_TOKEN": "for-another-cluster"}
        command = [*PERDURE, "up", "--watch", folder]
        super().__init__(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def read_until(self, words):
        text = ""
        while words not in text:
            line = self.stdout.readline()
            assert line, text
            text += line
        return text

    def __exit__(self, *error):
        self.terminate()
        return super().__exit__(*error)


def test_watching_a_running_stack_deploys_each_good_save_and_leaves_it_running(stack, run, app):
    with Watcher(stack, app.folder) as watcher:
        assert "without PERDURE_CHECK_READS=1" in watcher.read_until("Deployed")
        app.invoke_both(run)
        app.save(more="def (")
        assert "SyntaxError" in watcher.read_until("Nothing was deployed")
        app.save(plain=5, n=5)
        assert f"{app.fragile} cannot move" in watcher.read_until("1 of 2")
        assert app.invoke_both(run) == (5, 2)
    assert (watcher.returncode, stack.status().ready) == (0, True)


def test_watching_starts_a_stack_that_checks_reads_and_stops_it_again(new_stack, app):
    stack = new_stack(start=False)
    with Watcher(stack, app.folder) as watcher:
        assert "PERDURE_CHECK_READS" not in watcher.read_until("Deployed")
        assert "ReadOnlyViolation" in stack.cli("invoke", app.steady, "peek", check=False).stderr
    assert (watcher.returncode, stack.processes()) == (0, [])
