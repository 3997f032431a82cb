"""The faults of one file, gathered so that its author can mend them all in one go."""

from collections.abc import Mapping

from perdure_contracts import limits
from perdure_contracts.payloads import storable
from perdure_contracts.problems import Code, Refusal
from perdure_gate.quoting import quoted

Location = tuple[str | int, ...]


class Report:
    def __init__(self, filename: str) -> None:
        self.filename = filename
        self._faults: dict[tuple[int, Location, str], None] = {}
        self._ids: Mapping[Location, str] = {}

    def __bool__(self) -> bool:
        return bool(self._faults)

    def name_items(self, ids: Mapping[Location, str]) -> None:
        """Call these list items by their ids, and not by their positions."""
        self._ids = ids

    def add(self, line: int, location: Location, text: str) -> None:
        """Note a fault. One too many ends the reading, which bounds the cost of a bad file."""
        if len(self._faults) >= limits.REPORTED_FAULTS:
            detail = self.refusal().detail
            raise Refusal(Code.INVALID, f"{detail}\nThere are more faults. Mend these first.")
        self._faults[line, location, text] = None

    def fatal(self, line: int, location: Location, text: str) -> Refusal:
        """The refusal for a fault that the reading cannot get past."""
        self.add(line, location, text)
        return self.refusal()

    def refusal(self) -> Refusal:
        faults = sorted(self._faults, key=lambda fault: fault[0])
        return Refusal(Code.INVALID, "\n".join(self._told(*fault) for fault in faults))

    def _told(self, line: int, location: Location, text: str) -> str:
        key = f" {spell(location, self._ids)}:" if location else ""
        return storable(f"{self.filename}:{line}:{key} {text}", 3 * limits.QUOTED_CHARS)


def spell(location: Location, ids: Mapping[Location, str] | None = None) -> str:
    """As in `agents.ParcelAgent.files[0].path`, or `rules["no-keys"].when`."""
    steps = (
        f"[{quoted(name)}]" if ids and (name := ids.get(location[:depth])) else _step(step)
        for depth, step in enumerate(location, start=1)
    )
    return "".join(steps).removeprefix(".")


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isprintable() and step and " " not in step else f".{quoted(step)}"
