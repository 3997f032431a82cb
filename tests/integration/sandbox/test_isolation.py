"""What lies outside a worker: the home, other agents, other processes and the network."""

import ctypes
import os
import resource
import signal
import socket
import stat
import subprocess
import sys

import pytest

from perdure_sandbox.syscalls import syscall
from tests.integration.sandbox.workers import (
    ALL,
    WITH_INTERPRETER,
    WITH_KERNEL,
    cards,
    in_c,
    outcome,
    under,
)


@pytest.fixture
def neighbour(site):
    """The id of another process of the worker's own user."""
    user = {} if site.uid == os.getuid() else {"user": site.uid, "group": site.uid}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **user) as process:
        yield process.pid
        process.kill()


def read_in_c(path):
    return outcome(in_c, "open", path, os.O_RDONLY)


def connect(port, host="127.0.0.1"):
    return outcome(socket.create_connection, (host, port))


def connect_in_c(port):
    family = socket.AF_INET.to_bytes(2, sys.byteorder)
    address = family + port.to_bytes(2, "big") + socket.inet_aton("127.0.0.1") + bytes(8)
    return outcome(lambda: in_c("connect", in_c("socket", 2, 1, 0), address, len(address)))


def private_paths(site):
    return [site.home, site.home / "token", site.home / "other-agent/workspace/diary"]


@under(["", "namespaces", *WITH_KERNEL])
def test_the_home_and_other_agents_files_are_out_of_reach(site, layers):
    got = site.run(layers, lambda _: [read_in_c(path) for path in private_paths(site)])
    expected = "ENOENT" if "namespaces" in layers else "EACCES" if layers else "ok"
    assert got == [expected] * 3


@under(["", "interpreter", "namespaces", *WITH_KERNEL])
def test_a_home_inside_a_folder_on_sys_path_stays_hidden(site, layers):
    site.put(site.folder / "library.py", "ANSWER = 42\n")

    def action(_):
        import library

        files = private_paths(site)[1:]
        return library.ANSWER, [outcome(open, path) == "ok" for path in files]

    got = site.run(layers, action, before=lambda: sys.path.append(str(site.folder)))
    assert got == [42, [not layers] * 2]


@under(["interpreter", "namespaces", *WITH_KERNEL])
def test_a_library_inside_the_home_can_still_be_imported(site, layers):
    library = site.put(site.home / "venv/library.py", "ANSWER = 42\n")

    def action(_):
        return __import__("library").ANSWER, outcome(open, site.home / "token") == "ok"

    def before():
        sys.path += [str(site.folder), str(library.parent)]

    assert site.run(layers, action, before=before) == [42, False]


@under(["", *WITH_KERNEL])
def test_another_process_cannot_be_signalled_read_or_limited(site, layers, neighbour):
    def action(_):
        files, by_descriptor = resource.RLIMIT_NOFILE, syscall("pidfd_open", neighbour, 0)
        return [
            outcome(os.kill, neighbour, signal.SIGCONT),
            outcome(lambda: syscall("pidfd_send_signal", by_descriptor, signal.SIGCONT, None, 0)),
            read_in_c(f"/proc/{neighbour}/environ"),
            outcome(resource.prlimit, neighbour, files, (64, 64)),
            outcome(os.setpriority, os.PRIO_PROCESS, neighbour, 19),
        ]

    assert [each == "ok" for each in site.run(layers, action)] == [not layers] * 5


def test_without_landlocks_scopes_seccomp_keeps_signals_in(site, neighbour, monkeypatch):
    monkeypatch.setattr("perdure_sandbox.landlock.abi", lambda: 5)

    def action(_):
        return [outcome(os.kill, pid, signal.SIGCONT) for pid in (neighbour, os.getpid(), 0)]

    assert site.run("kernel", action) == ["EPERM", "ok", "ok"]


@under(["", *WITH_KERNEL])
def test_a_child_cannot_leave_the_process_group(site, layers):
    def action(_):
        ways = ({"start_new_session": True}, {"process_group": 0})
        return [outcome(subprocess.run, ["true"], **way) for way in ways]

    assert site.run(layers, action) == ["EPERM" if layers else "ok"] * 2


@under(WITH_KERNEL)
def test_the_kernels_wider_interfaces_are_closed(site, layers):
    # Each of these arguments is invalid, so without the filter the error would be another.
    calls = {"unshare": -1, "setns": -1, "bpf": -1, "keyctl": -1, "io_uring_enter": -1}

    def action(_):
        return {call: outcome(syscall, call, arg, 0, 0, 0, 0) for call, arg in calls.items()}

    assert site.run(layers, action) == dict.fromkeys(calls, "EPERM") | {"io_uring_enter": "ENOSYS"}


@under(["namespaces", *WITH_KERNEL])
def test_no_capability_is_left_and_a_program_gains_none(site, layers):
    site.put("workspace/locked").chmod(0)

    def action(_):
        sets = ctypes.create_string_buffer(24)
        in_c("capget", ctypes.create_string_buffer(b"\x22\x05\x08\x20", 8), sets)
        child = subprocess.run(["cat", "locked"], capture_output=True)
        return any(sets.raw), child.returncode

    assert site.run(layers, action) == [False, 1]


@under(["", "namespaces", *WITH_KERNEL])
def test_the_mode_times_and_attributes_of_host_files_cannot_be_changed(site, layers):
    token, code = site.home / "token", site.code / "app.py"

    def facts(path):
        return stat.S_IMODE(path.stat().st_mode), path.stat().st_mtime, os.listxattr(path)

    def action(worker):
        for path in (token, worker.code / "app.py"):
            outcome(in_c, "chmod", path, 0o777)
            outcome(in_c, "utime", path, bytes(16))
            outcome(in_c, "setxattr", path, "user.mark", "x", 1, 0)
        outcome(in_c, "fchmod", in_c("open", worker.code / "app.py", os.O_RDONLY), 0o777)

    before = [facts(token), facts(code)]
    site.run(layers, action)
    assert [facts(token), facts(code)] == (before if layers else [(0o777, 0, ["user.mark"])] * 2)


@under(["", "namespaces", *WITH_KERNEL])
def test_without_a_network_a_listener_cannot_be_reached(site, layers, listen):
    port = listen()
    expected = {"": "ok", "namespaces": "ENETUNREACH"}.get(layers, "EACCES")
    assert site.run(layers, lambda _: [connect(port), connect_in_c(port)]) == [expected] * 2


@under(["", *WITH_KERNEL])
def test_a_tool_reaches_its_listed_port_and_no_other(site, layers, listen):
    listed, other = listen(), listen()

    def action(_):
        return [way(port) for port in (listed, other) for way in (connect, connect_in_c)]

    got = site.run(layers, action, network=(f"127.0.0.1:{listed}",))
    assert got == ["ok"] * 2 + ["EACCES" if layers else "ok"] * 2


@under(["", "kernel"])
def test_fast_open_and_datagrams_do_not_get_round_the_ports(site, layers, listen):
    listed, other = listen(), listen()

    def action(_):
        fast = outcome(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, ("127.0.0.1", other))
        return fast, outcome(socket.socket, type=socket.SOCK_DGRAM)

    got = site.run(layers, action, network=(f"127.0.0.1:{listed}",))
    assert got == ["EACCES" if layers else "ok"] * 2


@under(["", "interpreter", *WITH_KERNEL])
def test_unix_sockets_are_out_of_reach_even_with_a_network(site, layers, listen):
    addresses = [str(site.folder / "bus"), f"\0{site.folder}"]

    def action(_):
        return [outcome(lambda a=a: socket.socket(socket.AF_UNIX).connect(a)) for a in addresses]

    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        for server, address in zip((named, abstract), addresses, strict=True):
            server.bind(address)
            server.listen()
        got = site.run(layers, action, network=(f"127.0.0.1:{listen()}",))
    assert got == ["EACCES" if layers else "ok"] * 2


@under(WITH_INTERPRETER)
def test_a_listed_name_covers_its_addresses_once_it_is_looked_up(site, layers, listen):
    port, other = listen(), listen()

    def action(_):
        return connect(port), connect(port, "localhost"), connect(other, "localhost")

    def by_the_older_call(_):
        return outcome(socket.socket().connect, (socket.gethostbyname("localhost"), port))

    network = (f"localhost:{port}",)
    assert site.run(layers, action, network=network) == ["EACCES", "ok", "EACCES"]
    assert site.run(layers, by_the_older_call, network=network) == "ok"


@under(["interpreter", "kernel", ALL])
def test_the_upper_bound_overrules_the_list(site, layers, listen):
    allowed, forbidden = listen(), listen()
    got = site.run(
        layers,
        lambda _: [connect(allowed), connect(forbidden)],
        network=(f"127.0.0.1:{allowed}", f"127.0.0.1:{forbidden}"),
        cards=cards(["* /workspace/**"], deny=[f"connect 127.0.0.1:{forbidden}"]),
    )
    assert got == ["ok", "EACCES"]


def test_an_unlisted_name_is_not_even_looked_up(site, listen):
    def action(_):
        return outcome(socket.getaddrinfo, "localhost", None), site.notes.denials

    got, [[verb, resource, reason]] = site.run(
        "interpreter", action, network=(f"127.0.0.1:{listen()}",)
    )
    assert (got, verb, resource) == ("EACCES", "connect", "localhost")
    assert 'add "localhost" to its `network`' in reason
