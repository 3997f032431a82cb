"""The faults of one file, gathered so that its author can mend them all in one go."""

from perdure_contracts import limits
from perdure_contracts.payloads import storable
from perdure_contracts.problems import Code, Refusal
from perdure_gate.quoting import quoted

Location = tuple[str | int, ...]


class Report:
    def __init__(self, filename: str) -> None:
        self._filename = filename
        self._faults: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._faults)

    def add(self, line: int, location: Location, text: str) -> None:
        """Note a fault. One too many ends the reading, which bounds the cost of a bad file."""
        if len(self._faults) >= limits.REPORTED_FAULTS:
            detail = self.refusal().detail
            raise Refusal(Code.INVALID, f"{detail}\nThere are more faults. Mend these first.")
        key = f" {spell(location)}:" if location else ""
        fault = storable(f"{self._filename}:{line}:{key} {text}", 3 * limits.QUOTED_CHARS)
        self._faults[fault] = line

    def fatal(self, line: int, location: Location, text: str) -> Refusal:
        """The refusal for a fault that the reading cannot get past."""
        self.add(line, location, text)
        return self.refusal()

    def refusal(self) -> Refusal:
        return Refusal(Code.INVALID, "\n".join(sorted(self._faults, key=self._faults.__getitem__)))


def spell(location: Location) -> str:
    """As in `agents.ParcelAgent.files[0].path`."""
    return "".join(map(_step, location)).removeprefix(".")


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isprintable() and step and " " not in step else f".{quoted(step)}"
