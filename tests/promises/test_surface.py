"""A program that was written against a release keeps working. See docs/promises.md."""

import copy
import json
import pkgutil
from pathlib import Path

import pytest
import typer

import perdure
from tests.promises import facts


@pytest.mark.parametrize("name", facts.SURFACES)
def test_nothing_that_was_released_is_broken(name):
    released = (Path(__file__).with_name("surface") / f"{name}.txt").read_text().splitlines()
    assert len(released) > 100
    assert facts.breaks(set(released), set(facts.SURFACES[name]())) == []


def test_no_module_is_public_by_accident():
    found = {module.name for module in pkgutil.walk_packages(perdure.__path__, "perdure.")}
    assert {"perdure", *(name for name in found if "._" not in name)} == set(facts.MODULES)


def test_an_attribute_that_only_the_constructor_sets_is_part_of_a_class():
    assert "E.type_name" in set(facts.of_python("E", perdure.ToolError))


def test_another_default_in_a_manifest_is_a_break(monkeypatch):
    released = set(facts.configuration())
    schema = json.dumps(facts.Manifest.model_json_schema())
    later = json.loads(schema.replace('"default": "read-only"', '"default": "read-write"'))
    monkeypatch.setattr(facts.Manifest, "model_json_schema", lambda: later)
    assert facts.breaks(released, set(facts.configuration())) == [
        'gone: manifest.agents.*.files[].permissions + is "read-only" by default'
    ]


def first(a, b=1): ...


async def awaited(a, b=1): ...


@pytest.mark.parametrize(
    ("later", "is_break"),
    [
        (lambda a, b=1, c=2: None, False),
        (lambda a=0, b=1: None, False),
        (lambda a: None, True),
        (lambda a, b=2: None, True),
        (lambda x, b=1: None, True),
        (lambda a, c=2, b=1: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
        (awaited, True),
    ],
)
def test_a_changed_signature_is_told_from_a_wider_one(later, is_break):
    old, new = (set(facts.of_python("f", each)) for each in (first, later))
    assert bool(facts.breaks(old, new)) == is_break


def test_a_lost_flag_and_a_new_required_argument_are_breaks():
    def released(force: bool = False): ...

    def later(name: str, quiet: bool = False): ...

    def lines(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return set(facts.of_command("c", typer.main.get_command(app)))

    assert facts.breaks(lines(released), lines(later)) == [
        "gone: c + --force",
        "gone: c + --no-force",
        "new: c ! argument 0",
    ]


@pytest.mark.parametrize(
    ("way", "change", "is_break"),
    [
        ("sent", lambda schema: schema["properties"].update(new={"type": "string"}), False),
        ("sent", lambda schema: schema["required"].append("new"), True),
        ("sent", lambda schema: schema["required"].clear(), False),
        ("sent", lambda schema: schema["properties"].update(name={"type": "integer"}), True),
        ("received", lambda schema: schema["required"].append("new"), False),
        ("received", lambda schema: schema["required"].clear(), True),
        ("received", lambda schema: schema["properties"].pop("name"), True),
        ("received", lambda schema: schema["properties"].update(name={"type": "null"}), True),
    ],
)
def test_a_request_may_widen_and_an_answer_may_not(way, change, is_break):
    released = json.loads((facts.GENERATED / "openapi.json").read_text())
    later = copy.deepcopy(released)
    route = later["paths"]["/v1/tokens"]["post"]
    body = route["requestBody"] if way == "sent" else route["responses"]["201"]
    schema = body["content"]["application/json"]["schema"]
    name = schema.get("$ref", "").rpartition("/")[2]
    change(later["components"]["schemas"].get(name, schema))
    assert bool(facts.breaks(set(facts.openapi(released)), set(facts.openapi(later)))) == is_break
