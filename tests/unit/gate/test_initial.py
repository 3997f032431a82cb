import pytest

from perdure_contracts.manifest import Manifest
from perdure_contracts.problems import Refusal
from perdure_gate.cards import Reach, Request, Wallet, initial_cards

EVERY_FILE = {"lowerBound": {"positive": ["filesystem(?agent) @ ?agent : * : /**"]}}
LISTED = {
    "tools": {"knife": {}},
    "env": {"MODE": "x"},
    "files": [
        {"path": "/data/in/ro.txt", "source": "a"},
        {"path": "/data/rw.txt", "source": "a", "permissions": "read-write"},
        {"path": "/workspace/in/ro.txt", "source": "a"},
    ],
}


def born(agent_type="A", **section):
    manifest = Manifest.model_validate({"app": "app", "modules": ["m"], "agents": {"A": section}})
    return Wallet("app", initial_cards(manifest, agent_type))


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [
        (("tool", "invoke", "*", "knife"), True),
        (("tool", "invoke", "*", "saw"), False),
        (("agent", "invoke", "pay", "app/Bank"), True),
        (("agent", "invoke", "pay", "other/Bank"), False),
        (("env", "read", "MODE"), True),
        (("env", "read", "PERDURE_AGENT_ID"), True),
        (("env", "read", "HOME"), False),
        (("network", "connect", "example.com:443"), False),
        (("secret", "hold", "key"), False),
        (("filesystem", "delete", "/workspace/a/b"), True),
        (("filesystem", "read", "/data/in/ro.txt"), True),
        (("filesystem", "write", "/data/in/ro.txt"), False),
        (("filesystem", "write", "/data/rw.txt"), True),
        (("filesystem", "list", "/data/in"), True),
        (("filesystem", "stat", "/data"), True),
        (("filesystem", "read", "/data/other.txt"), False),
        (("filesystem", "write", "/data/other.txt"), False),
    ],
)
def test_the_default_card_allows_what_is_listed_and_nothing_else(asked, allowed):
    assert born(**LISTED).allows(Request(*asked)) is allowed


def test_a_type_that_the_manifest_leaves_out_has_the_default_card():
    assert born("Other", **LISTED).reach("write", "/workspace") is Reach.ALL


def test_an_initial_card_replaces_the_default():
    held = born(**LISTED, initialCard={})
    assert not held.allows(Request("tool", "invoke", "*", "knife"))
    assert held.reach("read", "/") is Reach.NONE


@pytest.mark.parametrize("extra", [{}, {"initialCard": EVERY_FILE}])
def test_a_read_only_file_cannot_be_changed_or_moved_away_under_any_card(extra):
    held = born(**LISTED, **extra)
    assert held.reach("write", "/workspace/in/ro.txt") is Reach.NONE
    assert held.reach("delete", "/workspace/in/ro.txt") is Reach.NONE
    assert not held.allows(Request("filesystem", "delete", "/workspace/in"))
    assert held.allows(Request("filesystem", "read", "/workspace/in/ro.txt"))
    assert held.allows(Request("filesystem", "delete", "/workspace/in/other.txt"))


@pytest.mark.parametrize("path", ["/data/*", "/**", "/data/*/a"])
def test_a_listed_path_never_becomes_a_wildcard(path):
    with pytest.raises(Refusal, match="wildcard"):
        born(files=[{"path": path, "source": "a", "permissions": "read-write"}])
