import importlib
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import perdure_contracts

SCRIPT = Path(__file__).parents[3] / "contracts/generate.py"


def generate(folder, *options):
    command = [sys.executable, SCRIPT, "--folder", folder, *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    assert generate(folder).returncode == 0
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.json")}


def test_the_check_names_just_the_files_that_drifted_and_changes_nothing(documents, tmp_path):
    (tmp_path / "schemas").mkdir()
    for name, text in (documents | {"openapi.json": "{}", "stale.json": "{}"}).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "schemas/frame.json").unlink()

    result = generate(tmp_path, "--check")

    *faults, advice = result.stderr.splitlines()
    named = [Path(fault.removesuffix(" does not match the models.")).name for fault in faults]
    assert (result.returncode, named) == (1, ["openapi.json", "frame.json", "stale.json"])
    assert "make contracts" in advice
    assert (tmp_path / "openapi.json").read_text() == "{}"


def references(node):
    if isinstance(node, dict):
        yield from [node["$ref"]] if "$ref" in node else references(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from references(child)


def test_every_reference_leads_somewhere(documents):
    for name, text in documents.items():
        document = json.loads(text)
        for reference in references(document):
            node = document
            for step in reference.split("/")[1:]:
                assert step in node, f"{name}: {reference}"
                node = node[step]


def test_every_endpoint_has_a_channel_and_a_reply(documents):
    document = json.loads(documents["asyncapi.json"])
    with_reply = [name for name, each in document["operations"].items() if "reply" in each]
    modules = pkgutil.iter_modules(perdure_contracts.__path__, "perdure_contracts.")
    assert {document["channels"][name]["address"] for name in with_reply} == {
        endpoint.subject
        for module in modules
        for endpoint in getattr(importlib.import_module(module.name), "ENDPOINTS", ())
    }
