"""Checking a jail policy, whether it comes as a file or through the API."""

from collections.abc import Iterator

from perdure_contracts import limits
from perdure_contracts.policy import JailPolicy
from perdure_contracts.policy_api import NewJailPolicy
from perdure_contracts.problems import Code, Refusal
from perdure_gate import documents
from perdure_gate.cards.hosts import host_pattern
from perdure_gate.quoting import quoted


def read_jail_policy(data: bytes, filename: str) -> JailPolicy:
    policy = documents.load(data, filename, NewJailPolicy, check=_faults).value
    return JailPolicy(**policy.model_dump())


def checked_jail_policy(policy: JailPolicy) -> JailPolicy:
    for (name, *_), fault in _faults(policy):
        raise Refusal(Code.INVALID, f"The jail policy's {name}: {fault}")
    return JailPolicy(**policy.model_dump())


def _faults(policy: JailPolicy) -> Iterator[documents.Fault]:
    for name in ("deny_read", "deny_write", "allow_read", "hosts", "sandbox_hosts"):
        entries = getattr(policy, name) or ()
        if len(entries) > limits.JAIL_POLICY_ENTRIES:
            yield (name,), f"It may have {limits.JAIL_POLICY_ENTRIES} entries. Name wider ones."
            continue
        for at, entry in enumerate(entries):
            if fault := _host_fault(entry) if name.endswith("hosts") else _path_fault(entry):
                yield (name, at), fault


def _host_fault(host: str) -> str | None:
    try:
        host_pattern(host)
    except Refusal as refusal:
        return refusal.detail
    if not host.isascii() or host.endswith(".") or (host.count(":") > 1 and host[0] != "["):
        return f"Write {quoted(host)} as a URL has it: in ASCII, and an IPv6 address in brackets."
    return None


def _path_fault(path: str) -> str | None:
    if not path or not path.isprintable() or len(path.encode()) > limits.PATH_BYTES:
        return f"{quoted(path)} is not a path."
    if "*" in path or "$" in path or (path[0] == "~" and path.partition("/")[0] != "~"):
        return f"{quoted(path)} would be taken letter for letter. Name a file or a folder."
    if not path.strip("/."):
        return f"{quoted(path)} would cover everything. Name a file or a folder."
    return None
