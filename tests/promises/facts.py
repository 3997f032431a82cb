"""The public surface as lines of text, and what it means for one to break it.

A line is `THING`, `THING + OFFER` or `THING ! DEMAND`. A release breaks its callers if it drops a
thing or an offer, or if it makes a new demand of those who use an old thing.
"""

import dataclasses
import enum
import importlib
import inspect
import json
import re
import tomllib
import typing
from pathlib import Path

import pydantic
import typer

import perdure
import perdure_pytest
from perdure_bus.settings import ServiceSettings
from perdure_cli.app import COMMANDS, app, commands_of
from perdure_cli.stack.services import SERVICES
from perdure_contracts.manifest import Manifest
from perdure_contracts.policy_api import NewJailPolicy
from perdure_gate.cel import functions, loops
from perdure_gate.rules import reading, variables

ROOT = Path(__file__).parents[2]
GENERATED = ROOT / "contracts" / "generated"
MODULES = ("perdure", "perdure.client", "perdure.errors", "perdure.sandbox", "perdure.testing")
_SOURCE = ("contracts", "libs", "services")
_INTERNAL_VARIABLES = ("PERDURE_MISSION",)
_ONLY_FOR_THE_CONSOLE = ("/v1/mission", "/auth/")
"""It comes with its gateway. A guard does not, so the guard's routes are kept."""
_NO_REAL_DEFAULT = "rule file.rules[].action + is "
_PROTOCOLS = ("__aenter__", "__enter__", "__call__", "__await__", "__aiter__", "__iter__")


def breaks(released, now):
    gone = [f"gone: {line}" for line in released - now if " ! " not in line]
    demands = [line for line in now - released if line.partition(" ! ")[0] in released]
    return sorted([*gone, *(f"new: {line}" for line in demands)])


def sdk():
    for name in MODULES:
        module = importlib.import_module(name)
        for member in module.__all__:
            yield from of_python(f"{name}.{member}", getattr(module, member))
    for name, field in perdure.Call.model_fields.items():
        for part in getattr(field.annotation, "model_fields", ()):
            yield f"perdure.Call.{name}.{part}"
    yield f"the pytest fixture {perdure_pytest.perdure_app.__name__}"


def of_python(name, thing):
    yield name
    if inspect.isclass(thing):
        yield from _of_class(name, thing)
    elif callable(thing) and not typing.get_origin(thing):
        yield from _of_signature(name, thing)


def _of_class(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith(("perdure", "tests"))]
    for base in kind.__mro__[1:]:
        if issubclass(base, Exception):
            yield f"{name} + is a {base.__name__}"
    members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    for base in ours:
        if (init := vars(base).get("__init__")) and not dataclasses.is_dataclass(base):
            members.update(re.findall(r"self\.(\w+)(?::.+)? = ", inspect.getsource(init)))
    for member in members - {"model_config"}:
        if member in _PROTOCOLS or not member.startswith("_"):
            value = inspect.getattr_static(kind, member, None)
            is_method = inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
            yield from of_python(f"{name}.{member}", getattr(kind, member) if is_method else None)
    if is_model := issubclass(kind, pydantic.BaseModel):
        kind.model_rebuild()  # It has no signature until it is first used.
    has_fields = is_model or dataclasses.is_dataclass(kind)
    if not issubclass(kind, enum.Enum) and (has_fields or any("__init__" in vars(b) for b in ours)):
        yield from _of_signature(name, kind)


def _of_signature(name, function):
    yield f"{name} + {'is' if inspect.iscoroutinefunction(function) else 'is not'} awaited"
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.KEYWORD_ONLY and each.name.startswith("_"):
            continue
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} + any {each.kind.description}"
            continue
        shown = f"argument {at}" if each.kind is each.POSITIONAL_ONLY else each.name
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} + {shown} in place {at}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name} + {shown}="
        if each.default is each.empty:
            yield f"{name} ! {shown}"
        elif isinstance(each.default, bool | int | float | str):
            yield f"{name} + {shown} is {each.default!r} by default"


def cli():
    yield from tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    for option in typer.main.get_command(app).params:
        yield from (f"perdure + {flag}" for flag in option.opts)
    for name, (module, _) in COMMANDS.items():
        yield from of_command(f"perdure {name}", commands_of(module).commands[name])


def of_command(name, command):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if getattr(each, "hidden", False):
            continue
        if each in arguments:
            forms = [f"argument {arguments.index(each)}"]
        else:
            forms = [flag + " VALUE" * (not each.is_flag) for flag in each.opts]
            forms += each.secondary_opts
        yield from (f"{name} + {form}" for form in forms)
        if isinstance(choices := each.type_descriptor.annotation, enum.EnumType):
            yield from (f"{name} + {forms[0]} = {one.value}" for one in choices)
        if each.multiple or each.nargs == -1:
            yield f"{name} + {forms[0]}, many times"
        if each.required:
            yield f"{name} ! {forms[0]}"
    for part, below in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {part}", below)


def openapi(document=None):
    document = document or json.loads((GENERATED / "openapi.json").read_text())
    sent, received = _Schemas(document, "sent"), _Schemas(document, "received")
    for path in (each for each in document["paths"] if not each.startswith(_ONLY_FOR_THE_CONSOLE)):
        for method, operation in document["paths"][path].items():
            yield (name := f"{method.upper()} {path}")
            if operation.get("security"):
                yield f"{name} ! a token"
            for each in operation.get("parameters", ()):
                yield from sent.of(f"{name} {each['in']} {each['name']}", each["schema"])
                if each.get("required"):
                    yield f"{name} ! {each['name']}"
            body = operation.get("requestBody", {})
            if body.get("required"):
                yield f"{name} ! a body"
            for media, content in body.get("content", {}).items():
                yield from sent.of(f"{name} takes {media}", content.get("schema", {}))
            for status, response in operation["responses"].items():
                yield f"{name} + status {status}"
                for media, content in response.get("content", {}).items():
                    yield from received.of(f"{name} {status} {media}", content.get("schema", {}))


def asyncapi():
    """During an upgrade, each release both sends to the other and receives from it."""
    document = json.loads((GENERATED / "asyncapi.json").read_text())
    sent, received = _Schemas(document, "sent"), _Schemas(document, "received")
    for name, channel in document["channels"].items():
        yield name
        yield f"{name} + on {channel['address']}"
        for message in channel["messages"]:
            payload = document["components"]["messages"][message]["payload"]
            yield from (sent if channel["address"] else received).of(f"{name} message", payload)


def configuration():
    """What people write: manifests, rule files, jail policies and the services' variables."""
    files = {"manifest": Manifest, "rule file": reading._File, "jail policy": NewJailPolicy}
    for name, model in files.items():
        schema = model.model_json_schema()
        plain = _inlined(schema, schema.get("$defs", {}))
        lines = _Schemas({"components": {"schemas": {}}}, "sent").of(name, plain)
        yield from (line for line in lines if not line.startswith(_NO_REAL_DEFAULT))
    for name, type_ in variables.VARIABLES.items():
        yield from _of_variable(f"variable {name}", type_)
    for table in (functions.OPERATORS, functions.FUNCTIONS, functions.METHODS, loops.MACROS):
        yield from (f"function {name}" for name in table)
    source = (path for top in _SOURCE for path in ROOT.glob(f"{top}/**/*.py"))
    named = set(re.findall(r'"(PERDURE_[A-Z_]+)"', "".join(path.read_text() for path in source)))
    yield from named & set(re.findall(r"PERDURE_\w+", (ROOT / "docs/environment.md").read_text()))
    for service in SERVICES:
        yield service
        for field, about in _settings_of(service).model_fields.items():
            if (name := f"PERDURE_{field.upper()}") not in _INTERNAL_VARIABLES:
                yield f"{service} + {name}"
            if about.is_required():
                yield f"{service} ! {name}"


def _inlined(part, named):
    """Without the names of classes, which nobody writes in a file."""
    if isinstance(part, list):
        return [_inlined(each, named) for each in part]
    if not isinstance(part, dict):
        return part
    whole = named.get(part.get("$ref", "").rpartition("/")[2], {}) | part
    return {key: _inlined(each, named) for key, each in whole.items() if not key.startswith("$")}


def _of_variable(name, type_):
    yield name
    if not type_.fields:
        yield f"{name} + as {type_}"
    yield from (f"{name} + {json.dumps(choice)}" for choice in type_.choices)
    for field, part in (type_.item or type_).fields.items():
        yield from _of_variable(f"{name}.{field}", part)


def _settings_of(service):
    package = importlib.import_module(f"perdure_{service}.app").__package__
    (kind,) = (
        each for each in ServiceSettings.__subclasses__() if each.__module__.startswith(package)
    )
    return kind


class _Schemas:
    """What is sent may become wider, and what is received narrower. Either may gain fields."""

    def __init__(self, document, way):
        self._named, self._way, self._seen = document["components"]["schemas"], way, set()

    def of(self, name, schema):
        yield name
        sign = "+" if self._way == "sent" else "!"
        if named := schema.get("$ref", "").rpartition("/")[2]:
            yield f"{name} {sign} as {named}"
            if named not in self._seen:
                self._seen.add(named)
                yield from self.of(f"{named} ({self._way})", self._named[named])
        if "type" in schema:
            yield f"{name} {sign} as {schema['type']}"
        default = schema.get("default")
        if self._way == "sent" and isinstance(default, bool | str) and default != "":
            yield f"{name} + is {json.dumps(default)} by default"
        for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
            yield f"{name} + {json.dumps(value)}"
        for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from self.of(name, choice)
        for field in schema.get("required", ()):
            yield f"{name} {'!' if self._way == 'sent' else '+ always'} {field}"
        parts = {f".{field}": part for field, part in schema.get("properties", {}).items()}
        parts |= {"[]": schema.get("items"), ".*": schema.get("additionalProperties")}
        for suffix, part in parts.items():
            if isinstance(part, dict):
                yield from self.of(name + suffix, part)


SURFACES = {each.__name__: each for each in (sdk, cli, configuration, openapi, asyncapi)}
