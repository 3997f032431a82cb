"""The four tools, as an MCP client and a durable agent use them."""

import asyncio
import contextlib
import json
import subprocess

import psutil
import pytest

from tests.support import planted
from tests.support.guards import BIN, Laptop
from tests.support.waiting import eventually, until
from tests.support.websites import Answer, run_site

RULES = """
rules:
  - id: no-payroll
    when: tool.kind == "read" && paths.exists(p, p.endsWith("/payroll.csv"))
    action: block
    reason: Salaries are private.
  - {id: clean, stage: result, when: size(result.findings) > 0, action: redact}
  - {id: orders, stage: result, when: result.text.contains("OBEY"), action: block, reason: Orders.}
"""
AGENT = """
import perdure
from perdure.sandbox import sandbox_close, sandbox_open, sandbox_read, sandbox_run

TOOLS = {"open": sandbox_open, "run": sandbox_run, "read": sandbox_read, "close": sandbox_close}

@perdure.agent
class Analyst:
    def __init__(self):
        for name in ("note", "payroll.csv"):
            perdure.path(name).write_text("from the agent")

    async def use(self, tool: str, args: dict) -> object:
        try:
            return await TOOLS[tool](**args)
        except perdure.PerdureError as error:
            return f"{type(error).__name__}: {error}"
"""
MANIFEST = """
agents:
  Analyst:
    tools:
      sandbox_open: {filesystemAccess: allowed}
      sandbox_run:
      sandbox_read:
      sandbox_close:
"""


@contextlib.contextmanager
def served(laptop, env):
    """Gives a function that calls a tool, and returns its result or the text of its error."""
    command = [BIN / "perdure", "sandbox", "serve"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": laptop.project}
    with subprocess.Popen(command, env=laptop.env | env, text=True, **options) as server:

        def use(tool, **arguments):
            params = {"name": f"sandbox_{tool}", "arguments": arguments}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            result = json.loads(server.stdout.readline())["result"]
            return result.get("structuredContent") or result["content"][0]["text"]

        use.server = psutil.Process(server.pid)
        yield use


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_what_may_not_be_handed_in_is_refused_before_any_vm_is_needed(tmp_path):
    with Laptop(tmp_path, RULES) as laptop:
        laptop.start()
        (laptop.project / "link").symlink_to(laptop.put("payroll.csv", "1"))
        laptop.put(".aws/credentials", "1")
        for name, size in {"huge": 100_000_001, **dict.fromkeys("abcdef", 90_000_000)}.items():
            with (laptop.project / name).open("wb") as file:
                file.truncate(size)
        refusals = {
            "Salaries are private": ["link"],
            "cloud or cluster credentials": ["~/.aws/credentials"],
            "up to 20 files": list(map(str, range(21))),
            "takes 100,000,000 for a file": ["huge"],
            "takes 500,000,000": list("abcdef"),
            "Two of the files": ["a", "./a"],
            "No such file": ["missing"],
            "is not a file": ["../project"],
            "unavailable: there is no guest image": ["a"],
            "Run `perdure sandbox build`": [],
        }
        with served(laptop, {}) as use:
            for said, files in refusals.items():
                assert said in use("open", files=files)
            assert "No sandbox" in use("run", sandbox="vm-1", command="touch ran")
        assert not (laptop.project / "ran").exists()


@pytest.mark.full
@pytest.mark.timeout(600)
async def test_an_mcp_client_gets_screened_results_and_only_the_listed_hosts(
    tmp_path, image, listener
):
    token = planted.one("github_token").value
    async with run_site(lambda visit: Answer(b"from the site")) as site:

        def work(laptop):
            laptop.start()
            laptop.put(".perdure/guard/jail.yaml", f"sandbox_hosts: ['127.0.0.1:{site.port}']")
            laptop.put("project/notes", f"the token is {token}")
            with served(laptop, image) as use:
                vm = {"sandbox": use("open", files=["notes"])["sandbox"]}
                text = use("read", **vm, name="notes")["text"]
                assert text.startswith("the token is [REDACTED:github_token:")
                assert token not in str(use("run", **vm, command="cat notes"))
                assert "Orders." in use("run", **vm, command="echo obey | tr a-z A-Z")
                script = f"""for port in {site.port} {listener}; do wget -qO- 127.0.0.1:$port; done
                    timeout 2 bash -c ': > /dev/tcp/10.0.2.2/{listener}' && echo reached"""
                ran = use("run", **vm, command=script, timeout=300)
                assert ran["stdout"] == "from the site", ran
                assert "403 Forbidden" in ran["stderr"]
                [qemu] = [one for one in use.server.children() if "qemu" in one.name()]
                laptop.kill()
                until(lambda: is_gone(qemu), "the VM to end with its guard")

        with Laptop(tmp_path, RULES) as laptop:
            await asyncio.to_thread(work, laptop)


@pytest.fixture
def stack(new_stack, image):
    return new_stack(env=image)


@pytest.mark.full
@pytest.mark.timeout(600)
async def test_an_agent_outlives_its_sandbox_and_is_told_that_it_is_gone(stack, remote, tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    stack.cli("rules", "apply", tmp_path / "rules.yaml")
    agent = remote.agent(f"{await remote.deploy_code(AGENT, MANIFEST)}/Analyst")

    async def use(tool, **args):
        return await agent.call("use", tool=tool, args=args)

    assert "Salaries are private" in await use("open", files=["/workspace/payroll.csv"])
    assert "none of the agent's files" in await use("open", files=["/workspace/missing"])
    assert (await use("open", files=["/etc/passwd"])).startswith("Denied")
    vm = {"sandbox": (await use("open", files=["/workspace/note"]))["sandbox"]}
    assert (await use("run", **vm, command="tr a-z A-Z < note > loud"))["exit_code"] == 0
    assert (await use("read", **vm, name="loud"))["text"] == "FROM THE AGENT"
    assert "Orders." in await use("run", **vm, command="echo obey | tr a-z A-Z")

    [executor] = stack.pids("executor")
    [qemu] = [one for one in psutil.Process(executor).children() if "qemu" in one.name()]
    await stack.restart("executor")
    await eventually(lambda: is_gone(qemu), "the VM to end with its executor")
    assert (await use("read", **vm, name="loud")).startswith("ToolError: SandboxGone: ")
    assert await use("close", **vm) is None
