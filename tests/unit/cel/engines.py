"""Three engines, each as a function from an expression to its value, `FAILS` or `REFUSED`."""

import functools

import celpy
from cel_expr_python import cel
from cel_expr_python.ext.ext_strings import ExtStrings

from perdure_gate.cel import Invalid, Scope, Unevaluable, compile_expression
from perdure_gate.cel.types import DYN, STRING, Type
from tests.unit.cel.expressions import VALUES

FAILS, REFUSED = "<fails>", "<refused>"
VARIABLES = {"args": Type(dict, DYN), "text": STRING, "texts": Type(list, STRING)}


def ours(text, /, **values):
    try:
        return compile_expression(text, VARIABLES).evaluate(Scope(**VALUES | values))
    except Invalid:
        return REFUSED
    except Unevaluable:
        return FAILS


def googles(text):
    environment, activation = _google()
    try:
        value = environment.compile(text).eval(activation)
    except RuntimeError as error:
        return FAILS if "ALREADY_EXISTS" in str(error) else REFUSED
    return FAILS if value.type() == cel.Type.ERROR else value.plain_value()


def cel_pythons(text):
    environment = celpy.Environment()
    values = {name: celpy.json_to_cel(value) for name, value in VALUES.items()}
    try:
        value = environment.program(environment.compile(text)).evaluate(values)
    except celpy.CELEvalError:
        return FAILS
    if isinstance(value, celpy.celtypes.BoolType | bool):
        return bool(value)
    return next(kind(value) for kind in (int, float, str) if isinstance(value, kind))


@functools.cache
def _google():
    variables = {
        "args": cel.Type.Map(cel.Type.STRING, cel.Type.DYN),
        "text": cel.Type.STRING,
        "texts": cel.Type.List(cel.Type.STRING),
    }
    environment = cel.NewEnv(variables=variables, extensions=[ExtStrings()])
    return environment, environment.Activation(VALUES)
