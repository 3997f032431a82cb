"""A client that has only the guard's URL, while the daemon is down."""

import contextlib
import os
import shutil
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil
import pytest

from perdure_guard import control, locks, routes, starting
from tests.support.mcp.guarding import call, error_text
from tests.support.waiting import until


def post(url, message):
    return httpx.post(url, json=message, trust_env=False, verify=False, timeout=None)


def porter_of(laptop, but=None):
    def found():
        for child in psutil.Process(laptop.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if child != but and "perdure_guard.porter" in child.cmdline():
                    return child
        return None

    return until(found, "the porter")


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_free(port):
    try:
        socket.create_server((routes.HOST, port)).close()
    except OSError:
        return False
    return True


class _Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"jsonrpc": "2.0", "id": 1, "result": "done"}')


@pytest.fixture
def upstream():
    with HTTPServer((routes.HOST, 0), _Answering) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://{routes.HOST}:{server.server_port}"
        server.shutdown()


@pytest.fixture
def url(laptop, upstream):
    return routes.add(laptop.home, routes.Route(kind="mcp", name="files", upstream=upstream))


def test_a_request_starts_a_killed_daemon_and_is_judged_until_the_guard_is_stopped(
    laptop, url, upstream
):
    proxy = routes.add(laptop.home, routes.Route(kind="openai", upstream=upstream))
    first = porter_of(laptop)
    first.kill()
    porter_of(laptop, but=first)

    laptop.kill()
    assert post(f"{proxy}/responses", {}).json()["result"] == "done"
    assert "Keep." in error_text(post(url, call(1, "rm")).json())
    # Also a daemon that something else starts has the port, and leaves it open.
    os.kill(laptop.pid, signal.SIGTERM)
    until(lambda: not starting.is_running(laptop.home), "the daemon's end")
    laptop.start()
    assert post(url, call(1, "ls")).json()["result"] == "done"
    assert len(laptop.record(kind="call")) == 2

    control.stop(laptop.home)
    until(lambda: is_free(routes.port_of(laptop.home)), "the port to close")


def test_a_request_gets_the_reason_if_no_daemon_starts_and_waits_while_a_command_runs(laptop, url):
    porter_of(laptop)
    laptop.kill()
    damaged = laptop.put(".perdure/guard/workspace/enrolment.json", "damaged")
    answer = post(url, call(1, "rm"))
    assert (answer.status_code, laptop.home.log in answer.text) == (503, True)
    damaged.unlink()

    with locks.trying(laptop.home.lock):
        caller = socket.create_connection((routes.HOST, routes.port_of(laptop.home)))
        caller.sendall(b"GET / HTTP/1.1\r\nhost: localhost\r\n\r\n")
    with caller:
        assert caller.recv(12) == b"HTTP/1.1 404"

    # With no rules to be had, the daemon still starts, and the failure mode applies.
    laptop.kill()
    laptop.rules.unlink()
    Path(laptop.home.rules).unlink()
    Path(laptop.home.closed_mark).touch()
    assert "not made" in error_text(post(url, call(2, "ls")).json())
    assert "No rules can be read" in control.status(laptop.home)["rules_fault"]


@pytest.mark.parametrize("end", ["uninstall", "delete", "move"])
def test_no_process_outlives_an_uninstall_or_its_home(laptop, url, end):
    processes, root = [psutil.Process(laptop.pid), porter_of(laptop)], Path(laptop.home.root)
    if end == "uninstall":
        laptop.verb("uninstall", clients=[], dry_run=False)
    else:
        # By way of a rename, or the daemon could add a file to a folder that is being deleted.
        moved = root.rename(laptop.folder / "trash")
        if end == "delete":
            shutil.rmtree(moved)
    until(lambda: all(map(has_ended, processes)), "the end of the daemon and the porter")
    assert root.exists() == (end == "uninstall")


def test_a_caller_just_after_a_stop_starts_no_daemon(laptop, url):
    porter, address = porter_of(laptop), (routes.HOST, routes.port_of(laptop.home))
    laptop.kill()
    # Once it has turned a caller away, it is surely at its post.
    damaged = laptop.put(".perdure/guard/workspace/enrolment.json", "damaged")
    assert post(url, call(1, "ls")).status_code == 503
    damaged.unlink()
    control.stop(laptop.home)
    os.unlink(laptop.home.log)  # Whoever starts a daemon makes it again.
    with contextlib.suppress(ConnectionError):
        socket.create_connection(address).close()
    until(lambda: has_ended(porter), "the porter's end")
    assert not os.path.exists(laptop.home.log)
