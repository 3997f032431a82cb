"""The filters, run by a small BPF machine, so that both architectures' are checked on either."""

import errno
import socket
import struct

import pytest

from perdure_gate.cards import Wallet
from perdure_sandbox.call_rules import call_rules
from perdure_sandbox.hosts import Hosts
from perdure_sandbox.seccomp import any_bit, assemble, none_of, one_of, refuse
from perdure_sandbox.syscall_numbers import ARCHITECTURES

ALLOWED, KILLED = "allowed", "killed"


@pytest.fixture(params=ARCHITECTURES)
def target(request):
    return ARCHITECTURES[request.param]


def answer(rules, target, call, *args, audit_id=None):
    number = target.calls.get(call, call)
    data = struct.pack("<IIQ6q", number, audit_id or target.audit_id, 0, *(*args, *[0] * 6)[:6])
    steps = list(struct.iter_unpack("=HBBI", assemble(rules, target)))
    at = register = 0
    while True:
        code, yes, no, value = steps[at]
        at += 1
        match code:
            case 0x20:
                (register,) = struct.unpack_from("<I", data, value)
            case 0x54:
                register &= value
            case 0x15:
                at += yes if register == value else no
            case 0x25:
                at += yes if register > value else no
            case _:
                return {0x7FFF0000: ALLOWED, 0x80000000: KILLED}.get(value, value & 0xFFFF)


def test_a_rule_holds_only_when_all_its_tests_do(target):
    rules = [
        *refuse("kill", one_of(0, 1, 2, -3), none_of(1, 8, 9), error=1),
        *refuse("kill", any_bit(2, 0b110), error=2),
        *refuse("setsid", error=3),
    ]
    cases = {(1, 0): 1, (2, 7): 1, (-3, 0): 1, (4, 0): ALLOWED, (1, 8): ALLOWED, (2, 9): ALLOWED}
    cases |= {(1, 9, 0b100): 2, (0, 0, 0b001): ALLOWED, (1 + 2**32, 0): 1}
    assert {args: answer(rules, target, "kill", *args) for args in cases} == cases
    assert [answer(rules, target, call) for call in ("setsid", "setpgid")] == [3, ALLOWED]


def test_other_abis_and_newer_calls_cannot_slip_past(target):
    assert answer([], target, "kill", audit_id=0x40000003) == KILLED
    assert answer([], target, 0x40000000 + 62) == errno.ENOSYS


@pytest.mark.parametrize(
    ("listed", "stream", "datagram"),
    [
        ((), errno.EACCES, errno.EACCES),
        (("127.0.0.1:80", "localhost", "[::1]:80"), ALLOWED, errno.EACCES),
        (("*.example.com:443",), ALLOWED, ALLOWED),
    ],
)
def test_datagram_sockets_are_only_for_a_tool_that_needs_dns(target, listed, stream, datagram):
    rules = call_rules(Hosts(listed, Wallet("app", [])), abi=1, private_root=False)
    kinds = (socket.SOCK_STREAM | socket.SOCK_CLOEXEC, socket.SOCK_DGRAM, socket.SOCK_RAW)
    got = [answer(rules, target, "socket", socket.AF_INET, kind) for kind in kinds]
    assert got == [stream, datagram, errno.EACCES]
