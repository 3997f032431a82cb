"""Seeded random expressions, mostly well typed, over loosely typed arguments."""

import json
import random
from string import Formatter

ARGS = {
    "n": 5,
    "m": -7,
    "x": 2.5,
    "five": 5.0,
    "s": "Héllo, wörld 🎁",
    "t": "a,b,,c",
    "digits": "42",
    "yes": True,
    "no": False,
    "nothing": None,
    "words": ["a", "b", "ab"],
    "numbers": [1, 2, 3],
    "mixed": [1, "a", 2.0, True, None, [1], {"k": 1}],
    "table": {"k": 1, "b": "a", "inner": {"k": [1, 2.0]}},
    "rows": [{"k": 1}, {"k": 5}, {"j": 2}],
}

LEAVES = {
    "bool": ["true", "false", "args.yes", "args.no", "has(args.n)", "has(args.absent)"],
    "int": ["0", "1", "2", "3", "5", "(-1)", "0x10", "9223372036854775807", "args.n", "args.m"],
    "double": ["0.0", "1.5", "5.0", "(-2.5)", "1e6", "1234567.0", "1e-5", "args.x", "args.five"],
    "string": [
        *map(json.dumps, ["", "a", "b", ",", "l", "ö", " A b\t", "7", "-1.5", "true", "k"]),
        *("r'\\d'", "'\\u00e9\\x41\\101'", "args.s", "args.t", "args.digits", "text"),
    ],
    "list": ["[]", '["a", "b"]', "[1, 2]", "args.words", "args.numbers", "args.mixed", "texts"],
    "map": ['{"k": 1}', '{"a": "b", "k": 2.0}', "args.table", "args.table.inner", "args.rows[0]"],
    "dyn": ["args.absent", "args.nothing", "args.rows", "dyn(null)"],
}

CORE = {
    "bool": [
        *(f"{{{kind}}} {op} {{{kind}}}" for kind in ("int", "string") for op in ("==", "<", ">=")),
        *("{bool} && {bool}", "{bool} || {bool}", "{bool} && {bool} || {bool}", "!{bool}"),
        *("{double} <= {double}", "{bool} != {bool}", '{string} in ["a", "b"]'),
        *("text.contains({string})", "{string}.startsWith({string})"),
        *("{string}.endsWith({string})", '{string}.matches("^[a-z]+,")'),
        *("texts.exists(s, {bool})", "texts.all(s, {bool})", "texts.exists_one(s, {bool})"),
        *('["a", "l"].exists(s, {bool})', '["", ","].all(s, {bool})'),
    ],
    "int": [
        *(f"{{int}} {op} {{int}}" for op in "+-*/%"),
        *("-{int}", "size({string})", "size(texts.filter(s, {bool}))", "{bool} ? {int} : {int}"),
    ],
    "double": ["{double} + {double}", "{double} * {double}", "{double} - {double}"],
    "string": ["{string} + {string}", "{bool} ? {string} : {string}", "texts.map(s, {string})[1]"],
}
"""What cel-python's interpreter has, and has as CEL defines it."""

# Google's engine fails where a substring ends with its string, though CEL allows that.
_SUBSTRING = '({string} + "' + "é-" * 40 + '").substring({int}, {int})'

MORE = {
    "bool": [
        *(f"{{dyn}} {op} {{dyn}}" for op in ("==", "!=", "<", ">", "in")),
        *("{dyn} == {string}", "{dyn} > 1.5", "dyn({int}) <= dyn({double})", "{list} == {list}"),
        "{string}.contains({string})",
        *("{dyn} in {list}", "{string} in {map}", "has({map}.k)", "bool({string})"),
        *("type({dyn}) == type({dyn})", "type({dyn}) == string", "{string}.matches({string})"),
        *(f"dyn({{list}}).{macro}(d, {{bool}})" for macro in ("exists", "all", "exists_one")),
        *("{map}.exists(d, d == {string})", "{map}.all(d, size(d) > {int})"),
    ],
    "int": [
        *("int({double})", "int({string})", "size({list})", "{map}.size()", "size({dyn})"),
        *("{string}.indexOf({string})", "{string}.indexOf({string}, {int})"),
        *("{string}.lastIndexOf({string})", "{string}.lastIndexOf({string}, {int})"),
    ],
    "double": ["{double} / {double}", "double({int})", "double({string})", "-{double}"],
    "string": [
        *(f"{{string}}.{name}()" for name in ("lowerAscii", "upperAscii", "trim", "reverse")),
        *("string({int})", "string({double})", "string({bool})", "{string}.charAt({int})"),
        *("{string}.substring({int})", _SUBSTRING),
        *("{string}.replace({string}, {string})", "{string}.replace({string}, {string}, {int})"),
        *("dyn({list}).join()", "dyn({list}).join({string})"),
    ],
    "list": [
        *("[{dyn}, {dyn}]", "dyn({list}) + dyn({list})", "{string}.split({string})"),
        *("{string}.split({string}, {int})", "dyn({list}).filter(d, {bool})"),
        *("dyn({list}).map(d, {dyn})", "dyn({list}).map(d, {bool}, {dyn})"),
    ],
    "map": ['{{"k": {dyn}, string({string}): {dyn}}}'],
    "dyn": [
        *(f"dyn({{{kind}}})" for kind in LEAVES if kind != "dyn"),
        *("dyn({list}[{int}])", "dyn({map}[{string}])", "{dyn}.k", "{dyn} + {dyn}"),
        "{bool} ? {dyn} : {dyn}",
    ],
}
FULL = {kind: CORE.get(kind, []) + forms for kind, forms in MORE.items()}
VALUES = {"args": ARGS, "text": "ab,Cd", "texts": ["a", "ab", ""]}


def expression(chance: random.Random, forms, kind, depth, leaves=LEAVES):
    """Where `forms` has the type dyn, any operand may turn out to be of the wrong type."""
    if "dyn" in forms and chance.random() < 0.05:
        kind = "dyn"
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(leaves[kind])
    form = chance.choice(forms[kind])
    text = ""
    for literal, hole, _, _ in Formatter().parse(form):
        text += literal
        for name, of in (("s", "string"), ("d", "dyn")):
            if f"({name}, " in literal:
                leaves = leaves | {of: leaves[of] + [name] * len(leaves[of])}
        if hole:
            text += expression(chance, forms, hole, depth - 1, leaves)
    return f"({text})"
