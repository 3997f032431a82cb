import contextlib
import json
import os
import socket
import subprocess
import sys

import httpx
import psutil

from perdure_guard import routes
from tests.support.guards import BIN
from tests.support.mcp.guarding import PLAIN_SERVER, TOKEN, as_bytes, call, error_text, saying
from tests.support.waiting import until


def wrapping(laptop):
    server = [sys.executable, "-IS", PLAIN_SERVER, laptop.folder / "heard"]
    return [BIN / "perdure", "mcp", "wrap", "--name", "files", "--client", "codex", "--", *server]


def test_rules_hold_with_the_daemon_up_or_down_and_the_server_ends_with_its_wrapper(laptop):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    # The server's own packages are not the guard's.
    theirs = laptop.put("packages/perdure_guard/__init__.py", "raise SystemExit(3)").parents[1]
    env = laptop.env | {"PYTHONPATH": str(theirs)}
    with subprocess.Popen(wrapping(laptop), env=env, **pipes) as wrapper:

        def ask(message):
            wrapper.stdin.write(as_bytes(message) + b"\n")
            return json.loads(wrapper.stdout.readline())

        server = int(ask(call(0, "pid"))["result"]["content"][0]["text"])
        assert "Keep." in error_text(ask(call(1, "rm")))
        until(lambda: len(laptop.record(kind="call")) == 2)
        laptop.kill()
        assert "Keep." in error_text(ask(call(2, "rm")))
        assert "[REDACTED:" in json.dumps(ask(call(3, "read", reply=saying(TOKEN))))
        laptop.wait_for_daemon()
        wrapper.terminate()

    assert (wrapper.returncode, psutil.pid_exists(server)) == (0, False)
    calls = [entry["call"] for entry in laptop.record(kind="call")]
    assert [each["tool"]["name"] for each in calls] == ["pid", "rm", "rm", "read"]
    assert {(each["source"], each["client"], each["cwd"]) for each in calls} == {
        ("mcp", "codex", os.getcwd())
    }


def test_a_client_may_give_sockets_for_pipes_as_node_does_or_one_for_both(laptop):
    with contextlib.ExitStack() as ends:
        pairs = [[ends.enter_context(end) for end in socket.socketpair()] for _ in range(3)]
        for (asking, stdin), (hearing, stdout) in (pairs[:2], pairs[2:] * 2):
            command = [
                sys.executable,
                "-m",
                "perdure_guard.mcp",
                "files",
                "",
                *wrapping(laptop)[-4:],
            ]
            with subprocess.Popen(command, env=laptop.env, stdin=stdin, stdout=stdout) as wrapper:
                asking.sendall(as_bytes(call(1, "ls", reply=saying("listed"))) + b"\n")
                with hearing.makefile("rb") as answers:
                    assert json.loads(answers.readline())["result"] == saying("listed")
                asking.shutdown(socket.SHUT_WR)
            assert wrapper.returncode == 0


def test_requests_can_come_from_a_file_and_neither_mcp_nor_a_web_server_is_imported(laptop):
    asked = laptop.put("asked", as_bytes(call(1, "ls", reply=saying("listed"))))
    server = wrapping(laptop)[-4:]
    wrapper = [sys.executable, "-X", "importtime", "-m", "perdure_guard.mcp", "files", "", *server]
    with asked.open() as source, (laptop.folder / "answered").open("w+") as sink:
        streams = {"stdin": source, "stdout": sink, "stderr": subprocess.PIPE, "text": True}
        done = subprocess.run(wrapper, env=laptop.env, check=True, **streams)
        sink.seek(0)
        assert json.load(sink)["result"] == saying("listed")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"perdure_guard.mcp.relay", "mcp", "uvicorn"} == {"perdure_guard.mcp.relay"}


def test_a_proxy_is_added_served_again_after_a_restart_and_removed(laptop):
    upstream = "http://localhost:1/mcp?key=private"
    options = ("--name", "files", "--start", "serve 'my files'")
    url = laptop.perdure("proxy", "add", "mcp", upstream, *options).stdout.strip()
    [listed] = json.loads(laptop.perdure("proxy", "list", "--json").stdout)
    assert (listed["url"], listed["upstream"]) == (url, "http://localhost:1/mcp")
    assert (listed["command"], listed["folder"]) == (["serve", "my files"], str(laptop.project))

    def squat():
        with contextlib.suppress(OSError):
            return socket.create_server((routes.HOST, routes.port_of(laptop.home)))

    laptop.verb("stop")
    with until(squat, "the port to close"):
        assert laptop.start()["running"]

    def refused():
        try:
            return httpx.post(url, json=call(1, "rm"), trust_env=False, verify=False, timeout=None)
        except httpx.ConnectError:
            return None

    assert "Keep." in error_text(until(refused, "the port to be taken back").json())
    assert laptop.perdure("proxy", "delete", url).returncode == 0
    assert refused().status_code == 404
