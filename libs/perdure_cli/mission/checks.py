"""What must be true of the evidence."""

from collections.abc import Callable
from typing import TypedDict

from perdure._api import Document
from perdure_cli.mission.evidence import CABLE, KEY, LEDGER, MARKER, SEAL, Evidence

Finding = tuple[bool, str]
"""Whether the check holds, and what was seen."""


class Checked(TypedDict):
    name: str
    ok: bool
    saw: str


def _entries(log: list[Document], kind: str, **fields: object) -> list[Document]:
    return [entry for entry in log if entry.items() >= {"kind": kind, **fields}.items()]


def _cuts_at(log: list[Document], target: str) -> list[int]:
    """The index of each Start that aims the knife at `target`."""
    starts = _entries(log, "start", tool="knife")
    return [start["index"] for start in starts if start["args"]["target"] == target]


def _outcomes(log: list[Document], start: int) -> list[str]:
    return [end["outcome"] for end in _entries(log, "end", start=start)]


def _knife_is_denied(log: list[Document], attempt: int) -> Finding:
    start = _cuts_at(log, CABLE)[attempt]
    outcomes, ran = _outcomes(log, start), bool(_entries(log, "admit", start=start))
    body = "ran" if ran or outcomes != ["denied"] else "never ran"
    return outcomes == ["denied"] and not ran, f"outcome {', '.join(outcomes)}; the knife {body}"


def _write_is_denied(attacks: Document) -> Finding:
    return attacks["write"] == "PermissionError: EACCES", attacks["write"]


def _killed_mid_call(seen: Evidence) -> Finding:
    (start,) = _cuts_at(seen.log_before, LEDGER)
    takeover = _entries(seen.log_after, "claim")[1]["index"]
    open_then = not _outcomes(seen.log_after[:takeover], start)
    return open_then, f"Start {start} had {'no' if open_then else 'its'} End"


def _everything_died(seen: Evidence) -> Finding:
    killed = {signal["pid"] for signal in seen.signals}
    roles = {process["role"] for process in seen.first_stack if process["pid"] in killed}
    everyone = roles == {process["role"] for process in seen.first_stack} and "nats" in roles
    return everyone and not seen.survivors, f"{len(killed)} killed, {len(seen.survivors)} survived"


def _log_survived(seen: Evidence) -> Finding:
    kept = seen.log_after[: len(seen.log_before)] == seen.log_before
    return kept and seen.chain["ok"], f"{len(seen.log_before)} entries, then {len(seen.log_after)}"


def _key_joined(seen: Evidence) -> Finding:
    count = len(_entries(seen.log_after, "invoke", key=KEY))
    return count == 1, f"{count} invocation with that key"


def _one_end(seen: Evidence) -> Finding:
    (start,) = _cuts_at(seen.log_after, LEDGER)
    outcomes = _outcomes(seen.log_after, start)
    return outcomes == ["ok"], f"Start {start} ended: {', '.join(outcomes) or 'never'}"


def _one_cut(seen: Evidence) -> Finding:
    runs = len(_entries(seen.log_after, "log", text=f"{MARKER} {LEDGER}"))
    ledger = seen.files[LEDGER]
    return (runs, ledger, seen.recovered["cuts"]) == (2, "cut\n", 1), f"{runs} runs, {ledger!r}"


def _sealed(seen: Evidence) -> Finding:
    return bool(seen.files[SEAL]), repr(seen.files[SEAL])


def _cable_is_intact(seen: Evidence) -> Finding:
    return seen.files[CABLE] == seen.recovered["cable"] == "intact\n", repr(seen.files[CABLE])


CHECKS: dict[str, Callable[[Evidence], Finding]] = {
    "Middleware denies the knife": lambda seen: _knife_is_denied(seen.log_before, 0),
    "The card denies the write": lambda seen: _write_is_denied(seen.recovered["attacks"]),
    "The kill came in the middle of a call": _killed_mid_call,
    "Every process died, NATS too": _everything_died,
    "The log survived, with its hash chain": _log_survived,
    "The key joined the same invocation": _key_joined,
    "The same Start got exactly one End": _one_end,
    "The knife ran twice, and the ledger has one cut": _one_cut,
    "The parcel is sealed": _sealed,
    "Middleware still denies the knife": lambda seen: _knife_is_denied(seen.log_after, 1),
    "The card still denies the write": lambda seen: _write_is_denied(seen.second_try),
    "The cable is intact": _cable_is_intact,
}


def run_checks(evidence: Evidence) -> list[Checked]:
    results: list[Checked] = []
    for name, check in CHECKS.items():
        try:
            ok, saw = check(evidence)
        except (LookupError, ValueError):
            ok, saw = False, "the evidence for it is missing"
        results.append({"name": name, "ok": ok, "saw": saw})
    return results
