import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from perdure_cli.stack import files
from perdure_contracts.problems import Refusal
from tests.support.stack import PERDURE
from tests.support.waiting import until

ROLES = [
    "executor",
    "gateway",
    "nats",
    "oplog",
    "policy",
    "postgres",
    "record",
    "reviewer",
    "supervisor",
]


def assert_serves(stack):
    """A list of agents passes through the gateway, NATS, the oplog service and PostgreSQL."""
    assert stack.cli("agent", "list", "--json").returncode == 0


def living(processes):
    return [process for process in processes if process.is_alive()]


def test_up_status_and_down_in_a_home_with_an_awkward_path(new_stack):
    stack = new_stack(start=False, name=f"""a b/"$x' é 代理/{"long" * 50}/{"er" * 100}""")
    # This returns only if the stack has let go of the command's pipes.
    started = json.loads(stack.cli("up", "--detach", "--json", "--executors", 2).stdout)
    assert json.loads(stack.cli("status", "--json").stdout) == started
    assert sorted(process["role"] for process in started["processes"]) == ["executor", *ROLES]
    assert started["url"] == stack.url
    assert_serves(stack)

    assert "already running" in stack.cli("up").stdout
    assert json.loads(stack.cli("status", "--json").stdout) == started

    everything = stack.processes()
    assert stack.cli("down").stdout == "Stopped.\n"
    assert living(everything) == []
    assert "not running" in stack.cli("down").stdout
    refused = stack.cli("status", "--json", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "perdure up" in refused.stderr


def test_down_and_status_make_no_home(new_stack):
    stack = new_stack(start=False)
    stack.cli("down")
    assert stack.cli("status", check=False).returncode == 1
    assert not stack.home.exists()


def test_the_home_and_every_file_with_a_secret_are_private(stack):
    secrets = json.loads((stack.home / "secrets.json").read_text())
    del secrets["version"]
    assert stack.home.stat().st_mode & 0o777 == 0o700
    holders = {
        path.name: path.stat().st_mode & 0o777
        for pattern in ("*.json", "nats/*.conf", "logs/*", "postgres/data/*.*")
        for path in stack.home.glob(pattern)
        if any(secret.encode() in path.read_bytes() for secret in secrets.values())
    }
    assert holders == {"secrets.json": 0o600, "client.json": 0o600, "server.conf": 0o600}


def test_every_listener_is_on_loopback(stack):
    addresses = {
        connection.laddr.ip
        for process in stack.status().processes
        for connection in psutil.Process(process.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert addresses == {"127.0.0.1"}


def test_a_process_that_dies_is_restarted_and_the_others_are_not(new_stack):
    stack = new_stack()
    for role in ("gateway", "postgres", "nats"):
        before = set(stack.status().processes)
        [victim] = [process for process in before if process.role == role]
        victim.send(signal.SIGKILL)
        until(lambda: not victim.is_alive() and stack.status().ready, role)  # noqa: B023
        assert before - set(stack.status().processes) == {victim}
    until(lambda: stack.cli("agent", "list"))


def test_up_after_a_kill_of_everything_keeps_the_address_and_empties_the_scratch(new_stack):
    stack = new_stack()
    before, connection = stack.status().processes, stack.connection()
    (stack.home / "work" / "left-over").touch()
    killed = stack.kill()
    assert killed[: len(before)] == before
    assert "postgres-child" in {process.role for process in killed}
    assert living(killed) == []
    assert stack.status() is None

    stack.up()
    assert stack.connection() == connection
    assert not (stack.home / "work" / "left-over").exists()
    assert_serves(stack)


@pytest.mark.parametrize("command", ["up", "down"])
def test_what_a_killed_supervisor_leaves_is_ended_by(new_stack, command):
    stack = new_stack()
    before = stack.processes()
    before[0].send(signal.SIGKILL)
    until(lambda: stack.status() is None)
    assert "supervisor died" in stack.cli("status", check=False).stderr
    getattr(stack, command)()
    assert living(before) == []
    assert bool(stack.status()) == (command == "up")


def test_a_port_that_was_taken_meanwhile_is_replaced(new_stack):
    stack = new_stack()
    url = httpx.URL(stack.url)
    stack.down()
    with socket.create_server((url.host, url.port)):
        assert stack.up().url != str(url)
        assert_serves(stack)


def test_two_ups_at_once_start_one_stack(new_stack):
    stack = new_stack(start=False)
    stack.skip_initdb()
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: stack.up(), range(2))
    assert first == second


def test_a_service_that_cannot_start_fails_up_with_its_log_and_leaves_nothing(new_stack):
    stack = new_stack(start=False, env={"PERDURE_STREAMS": "many"})
    with pytest.raises(Refusal, match=r"(?s)oplog exited with status 2.*PERDURE_STREAMS"):
        stack.up()
    assert stack.processes() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stack_in_the_foreground_ends_with_its_command(new_stack, number):
    stack = new_stack(start=False)
    stack.skip_initdb()
    with subprocess.Popen([*PERDURE, "up"], env=stack.env, stdout=subprocess.PIPE) as command:
        try:
            assert b"is ready" in command.stdout.readline()
            everything = stack.processes()
        finally:
            command.send_signal(number)
    if number == signal.SIGKILL:
        until(lambda: not living(everything))
    else:
        assert (command.returncode, living(everything)) == (0, [])
    assert "database system is shut down" in (stack.home / "logs" / "postgres.log").read_text()


def test_an_interrupted_start_leaves_nothing(new_stack):
    stack = new_stack(start=False)
    with subprocess.Popen([*PERDURE, "up", "--detach"], env=stack.env) as command:
        until(lambda: len(stack.processes()) > 2)
        command.send_signal(signal.SIGINT)
    # It may have been ready a moment before the signal.
    assert command.returncode == 0 or stack.processes() == []


def test_a_stack_whose_home_is_removed_stops(new_stack):
    stack = new_stack()
    everything = stack.processes()
    files.remove_tree(stack.home.rename(stack.home.with_name("removed")))
    until(lambda: not living(everything))


def test_serve_becomes_the_service_and_refuses_other_names(new_stack):
    stack = new_stack(start=False)
    unset = stack.cli("serve", "oplog", check=False)
    assert "The oplog service cannot start. PERDURE_NATS_URL" in unset.stderr
    unknown = stack.cli("serve", "cli", check=False)
    assert unknown.returncode == 2
    assert "oplog, executor, gateway" in unknown.stderr
