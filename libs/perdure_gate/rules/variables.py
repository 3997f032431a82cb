"""What an expression may name, and where each name's value comes from."""

from collections.abc import Callable
from typing import Any

from perdure_contracts.calls import Call, Returned
from perdure_gate.cel import Scope, Unevaluable
from perdure_gate.cel.types import STRING, Type, type_of
from perdure_gate.facts import Facts, PartialFacts, facts_of

_COMMAND = Type(dict, fields={"program": STRING, "args": Type(list, STRING)})

FACTS: dict[str, Type] = {**type_of(Facts).fields, "commands": Type(list, _COMMAND)}
VARIABLES: dict[str, Type] = FACTS | {
    name: type_of(Returned if name == "result" else field.annotation)
    for name, field in Call.model_fields.items()
}


def _reader(name: str) -> Callable[[Call], Any]:
    fields = VARIABLES[name].fields
    if not fields:
        return lambda call: getattr(call, name)
    if not (tuples := [field for field, type_ in fields.items() if type_.held_in is list]):
        return lambda call: vars(getattr(call, name))

    def record(call: Call) -> dict[str, Any]:
        values: dict[str, Any] = vars(getattr(call, name))
        return values | {field: list(values[field]) for field in tuples}

    return record


_READERS = {name: _reader(name) for name in Call.model_fields}


class CallScope(Scope):
    """A call's variables. Each is worked out when it is first asked for, and nothing is copied."""

    __slots__ = ("_call", "_fault", "is_partial")

    def __init__(self, call: Call) -> None:
        self.spent = 0
        self._call = call
        self._fault = ""
        self.is_partial = False
        """Whether a rule has been given facts of only a part of the call."""

    def __missing__(self, name: str) -> Any:
        if name in FACTS:
            self._find_facts()
        else:
            self[name] = _READERS[name](self._call)
        return self[name]

    def _find_facts(self) -> None:
        if not self._fault:
            try:
                facts = facts_of(self._call)
                self.is_partial = isinstance(facts, PartialFacts)
                self.update(zip(Facts._fields, facts, strict=True))
                return
            except Exception as error:  # noqa: BLE001
                # No call may escape its rules by breaking the parser. The error may quote the call.
                self._fault = f"reading the call's commands and paths raised {type(error).__name__}"
        raise Unevaluable(self._fault)
