"""Each YAML block in the manual loads as the kind of file that its keys show it to be."""

from textwrap import indent

import pytest
import yaml

from perdure_contracts.manifest import AgentSection
from perdure_contracts.policy_api import NewJailPolicy
from perdure_gate.jail_policy import read_jail_policy
from perdure_gate.manifest import load_manifest
from perdure_gate.rules import failed_examples, read_rules
from tests.support.manual import ROOT, blocks

HEAD = "app: sample\nmodules: [main]\n"
OF_AN_AGENT = {field.alias or name for name, field in AgentSection.model_fields.items()}
OF_KUSTOMIZE = {"resources", "components", "configMapGenerator", "images", "patches"}


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_it_loads(block):
    document, name = yaml.safe_load(block.text), str(block)
    keys = set(document)
    if "rules" in keys:
        assert failed_examples(read_rules(block.text.encode(), name)) == []
    elif "app" in keys:
        load_manifest(block.text.encode(), name)
    elif "agents" in keys:
        load_manifest(f"{HEAD}{block.text}".encode(), name)
    elif keys <= OF_AN_AGENT:
        load_manifest(f"{HEAD}agents:\n  Sample:\n{indent(block.text, '    ')}".encode(), name)
    elif keys <= NewJailPolicy.model_fields.keys():
        read_jail_policy(block.text.encode(), name)
    elif keys & OF_KUSTOMIZE:
        named = [*document.get("resources", ()), *document.get("components", ())]
        assert [path for path in named if not (ROOT / path.removeprefix("../")).exists()] == []
    else:
        pytest.fail(f"Add a way to load a file with the keys {sorted(keys)}.")
