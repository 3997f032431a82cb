"""A manifest or a rule file. It is refused by its name, or else it can be stored and used."""

from pathlib import Path

from perdure_contracts.manifest import Manifest
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Rule
from perdure_gate.cards import Wallet, initial_cards
from perdure_gate.manifest import load_manifest
from perdure_gate.rules import Rulebook, read_rules

SEEDS = [
    (Path(__file__).parents[2] / "promises/shop/perdure.yaml").read_bytes(),
    b"app: a\nmodules: [m]\nagents:\n  A:\n    env: {B: c}\n    tools: {t: {network: [a.io]}}\n"
    b'    initialCard:\n      lowerBound:\n        positive: ["env() @ ?agent : read : B"]\n',
    b"mode: observe\nrules:\n  - id: a\n    when: >\n      opaque\n    action: ask\n"
    b"    wait: 1h30m\n    labels: [b]\n    reason: 'c'\n",
    b"rules: [&r {id: a, when: 'args.n > 1', action: block}, {<<: *r, id: b, stage: result}]",
]
WORDS = r"""
&a *a <<: !!binary !!set !!int !!float !!timestamp ! ? - : , [ ] { } | > # --- ... %YAML ~ .inf
.nan 0x 0o 1:2 _ 2030-13-01 "\ud800" "\0" "\U99999999" yes = ../ * version: examples: middleware:
source: path: - :
"""


def check(data):
    read, use = (read_rules, _use_rules) if b"rules" in data else (load_manifest, _use_manifest)
    try:
        document = read(data, "a.yaml")
    except Refusal as refusal:
        assert b"a.yaml" in refusal.detail.encode()  # noqa: PT017
    else:
        use(document)


def _use_rules(rules):
    for rule in Rulebook(rules).rules:
        assert Rule.model_validate_json(rule.model_dump_json()) == rule


def _use_manifest(loaded):
    manifest = loaded.manifest
    assert Manifest.model_validate_json(manifest.model_dump_json()) == manifest
    for agent_type in manifest.agents:
        Wallet(manifest.app, initial_cards(manifest, agent_type))
