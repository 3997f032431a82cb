import socket
from pathlib import Path

from perdure_cli.stack.ports import LOOPBACK, Ports


def test_a_claimed_port_is_not_given_out_again_though_nothing_listens_on_it():
    with Ports() as first, Ports() as second:
        port = first.claim()
        assert second.claim(port) != port


def test_a_released_port_is_given_to_whoever_prefers_it():
    with Ports() as ports:
        port = ports.claim()
    with Ports() as ports:
        assert ports.claim(port) == port


def test_a_port_on_which_another_program_listens_is_passed_over():
    with socket.create_server((LOOPBACK, 0)) as other, Ports() as ports:
        taken = other.getsockname()[1]
        assert ports.claim(taken) != taken


def test_ports_lie_outside_the_range_for_outgoing_connections():
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    with Ports() as ports:
        assert not [port for _ in range(50) if low <= (port := ports.claim()) <= high]
