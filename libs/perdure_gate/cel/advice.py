"""What to tell the author of an expression that does not check."""

from collections.abc import Collection

from perdure_contracts.names import suggest
from perdure_gate.cel.functions import FUNCTIONS, METHODS, OPERATORS, Overload
from perdure_gate.cel.tree import Node
from perdure_gate.cel.types import NAMES, Type
from perdure_gate.quoting import quoted

_UNSUPPORTED = {
    "timestamp": "Compare times in RFC 3339 as strings.",
    "duration": "Compare numbers of seconds.",
    "uint": "Use int.",
    "bytes": "Use strings.",
    "format": 'Join strings with "+".',
}
_EXTENSIONS = ("base64", "cel", "lists", "math", "optional", "regex", "sets", "strings")
_OTHER_NAMES = {
    "any": "exists",
    "some": "exists",
    "every": "all",
    "len": "size",
    "length": "size",
    "includes": "contains",
    "lower": "lowerAscii",
    "toLowerCase": "lowerAscii",
    "upper": "upperAscii",
    "toUpperCase": "upperAscii",
    "strip": "trim",
    "float": "double",
    "str": "string",
}


def on_variable(name: str, known: Collection[str]) -> str:
    if name in _UNSUPPORTED:
        return f"{name} is not supported. {_UNSUPPORTED[name]}"
    word = {"none": "null"}.get(name.lower(), name.lower())
    meant = suggest(word, [word]) if word in ("true", "false", "null") else suggest(name, known)
    return f"There is no variable {quoted(name)}. {meant}"


def on_namespace(method: Node, known: Collection[str]) -> str | None:
    owner = method.operands[0]
    if owner.form != "variable" or owner.name in known or owner.name not in _EXTENSIONS:
        return None
    return f"{owner.name}.{method.name}() is not supported. Use CEL's operators and macros."


def on_field(name: str, owner: Type) -> str:
    if owner.fields:
        return f"There is no field {quoted(name)}. {suggest(name, owner.fields)}"
    if (method := _OTHER_NAMES.get(name, name)) in METHODS:
        meant = f'Did you mean "{method}()"?'
    elif owner.held_in is list:
        meant = "To look at its items, write .exists(each, ...)."
    else:
        meant = "Leave it out."
    return f"There is no field {quoted(name)} in a value of type {owner}. {meant}"


def on_function(call: Node, macros: list[str]) -> str:
    name = call.name
    methods, functions = [*METHODS, *macros], [*FUNCTIONS, "has"]
    if name in _UNSUPPORTED:
        return f"{name}() is not supported. {_UNSUPPORTED[name]}"
    if name == "not":
        return 'There is no function "not". Write "!".'
    if name in methods:
        return f"{name}() is a method. Write value.{name}(...)."
    if name in functions:
        return f"{name}() is not a method. Write {name}(value)."
    known = methods if call.form == "method" else functions
    return f"There is no function {quoted(name)}. {suggest(_OTHER_NAMES.get(name, name), known)}"


def on_operands(call: Node, overloads: list[Overload]) -> str:
    types = [operand.type for operand in call.operands]
    classes = [each.held_in for each in types]
    if call.name == "contains" and classes[0] in (list, dict):
        meant = 'Write "item" in list.'
    elif call.name in OPERATORS and set(classes) == {int, float}:
        meant = "Convert one with double() or int()."
    elif call.form == "method" and classes[0] is list and overloads[0].takes[0] is str:
        meant = f"To try each item, write .exists(each, each.{call.name}(...))."
    else:
        takes = (f"({', '.join(NAMES[kind] for kind in each.takes)})" for each in overloads)
        meant = f"It takes {' or '.join(takes)}."
    return f'"{call.name}" does not apply to ({", ".join(map(str, types))}). {meant}'


def on_condition(given: Type) -> str:
    test = "size(...) > 0" if given.may_be(str, list, dict) else "a comparison"
    return f"This should be true or false, but is {given}. Write {test}."


def on_comparison(left: Type, right: Type) -> str:
    if fields := left.fields or right.fields:
        meant = f"Compare one of the fields: {', '.join(fields)}."
    elif list in (left.held_in, right.held_in):
        meant = 'To look in a list, write "item" in list.'
    else:
        meant = "Compare values of one type."
    return f"This compares {left} with {right}, which are never equal. {meant}"
