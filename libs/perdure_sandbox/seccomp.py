"""seccomp: rules that answer system calls in the kernel's place, compiled to classic BPF."""

import ctypes
import errno
import struct
from _collections_abc import Iterable

from perdure_sandbox.privileges import forbid_new_privileges
from perdure_sandbox.syscall_numbers import NEWEST, Architecture
from perdure_sandbox.syscalls import architecture, prctl, syscall

_WORD = 0xFFFFFFFF
_LOAD, _AND, _IF_EQUAL, _IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_KILL, _ERRNO, _NOTIFY, _ALLOW = 0x80000000, 0x00050000, 0x7FC00000, 0x7FFF0000
_PR_SET_SECCOMP, _MODE_FILTER = 22, 2
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5

ASK = -1
"""In place of an error: the call waits for whoever holds the filter's listener."""


class Argument:
    """A test of an argument's low 32 bits, which are all that the kernel reads of an int."""

    def __init__(self, position: int, values: tuple[int, ...], mask: int, *, among: bool) -> None:
        self.position = position
        self.values = values
        self.mask = mask
        self.among = among


def one_of(position: int, *values: int, mask: int = _WORD) -> Argument:
    return Argument(position, values, mask, among=True)


def none_of(position: int, *values: int, mask: int = _WORD) -> Argument:
    return Argument(position, values, mask, among=False)


def any_bit(position: int, bits: int) -> Argument:
    return none_of(position, 0, mask=bits)


class Rule:
    """When every test holds, the call is not made and fails with `error`; 0 feigns success."""

    def __init__(self, call: str, error: int, when: tuple[Argument, ...] = ()) -> None:
        self.call = call
        self.error = error
        self.when = when


def refuse(calls: str, *when: Argument, error: int = errno.EPERM) -> list[Rule]:
    """A rule for each of the calls, which are separated by white space."""
    return [Rule(call, error, when) for call in calls.split()]


def assemble(rules: Iterable[Rule], target: Architecture) -> bytes:
    """A filter in which the first rule that matches decides, and other calls are allowed."""
    program = [
        # Another ABI, such as i386's, numbers its calls differently and would pass every rule.
        _step(_LOAD, _ARCHITECTURE_AT),
        _step(_IF_EQUAL, target.audit_id, yes=1),
        _step(_RETURN, _KILL),
        # Calls newer than the rules look absent. So do x32's, whose numbers have bit 30 set.
        _step(_LOAD, _NUMBER_AT),
        _step(_IF_GREATER, NEWEST, no=1),
        _step(_RETURN, _ERRNO | errno.ENOSYS),
    ]
    for rule in rules:
        if (number := target.calls[rule.call]) is not None:
            body = _body(rule.error, rule.when)
            program += [_step(_IF_EQUAL, number, no=len(body)), *body]
    return b"".join([*program, _step(_RETURN, _ALLOW)])


def install(rules: Iterable[Rule]) -> None:
    """Filter the calls of this thread and all that it starts."""
    program = ctypes.create_string_buffer(assemble(rules, architecture()))
    forbid_new_privileges()
    prctl(_PR_SET_SECCOMP, _MODE_FILTER, _header(program))


def install_with_listener(rules: Iterable[Rule]) -> int:
    """`install`, for rules that `ASK`. A process can be under only one such filter (EBUSY)."""
    program = ctypes.create_string_buffer(assemble(rules, architecture()))
    forbid_new_privileges()
    try:
        return syscall(
            "seccomp", _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, _header(program)
        )
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    # Before Linux 5.19 a signal can interrupt a call that the listener is already answering.
    return syscall("seccomp", _SET_MODE_FILTER, _NEW_LISTENER, _header(program))


def _header(program: "ctypes.Array[ctypes.c_char]") -> bytes:
    return struct.pack("HP", len(program) // 8, ctypes.addressof(program))


def _body(error: int, when: tuple[Argument, ...]) -> list[bytes]:
    # Built backwards, since a test that fails jumps over all that follows it.
    steps = [_step(_RETURN, _NOTIFY if error == ASK else _ERRNO | error)]
    for test in reversed(when):
        steps = _test(test, skip=len(steps)) + steps
    # The tests have overwritten the call's number, which the next rule needs.
    return [*steps, _step(_LOAD, _NUMBER_AT)] if when else steps


def _test(test: Argument, skip: int) -> list[bytes]:
    steps = [_step(_LOAD, _ARGUMENTS_AT + 8 * test.position), _step(_AND, test.mask)]
    for left, value in zip(reversed(range(len(test.values))), test.values, strict=True):
        if test.among:
            steps.append(_step(_IF_EQUAL, value, yes=left, no=0 if left else skip))
        else:
            steps.append(_step(_IF_EQUAL, value, yes=left + skip))
    return steps


def _step(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("=HBBI", code, yes, no, value & _WORD)
