import pytest
import yaml

from perdure_contracts.manifest import Card, Manifest
from perdure_gate.cards import Request, Wallet, initial_cards

SAW = Request("tool", "invoke", "*", "saw")
NO_SAW = "tool(?component/saw) @ ?agent : invoke : *"
ANY_TOOL = "tool(?component/*) @ ?agent : invoke : *"


def born(**section):
    manifest = Manifest.model_validate({"app": "app", "modules": ["m"], "agents": {"A": section}})
    return Wallet("app", initial_cards(manifest, "A"))


def explain(request, **section):
    return born(**section).explain(request, "A/p1", "A")


def test_a_missing_grant_is_spelt_out_with_its_place_in_the_manifest():
    assert explain(SAW, initialCard={}) == (
        'A/p1 may not call the tool "saw": its card has no grant for it.\n'
        "To allow it, add to agents.A.initialCard.lowerBound.positive in perdure.yaml:\n"
        '  "tool(?component/saw) @ ?agent : invoke : *"'
    )


@pytest.mark.parametrize(
    "asked",
    [
        SAW,
        Request("agent", "invoke", "pay", "app/Bank"),
        Request("agent", "invoke", "pay", "other/Bank"),
        Request("filesystem", "write", '/data/../a "b" \\ é/'),
        Request("network", "connect", "[::1]:80"),
        Request("secret", "reveal", "api-key"),
        Request("env", "read", "MODE"),
    ],
)
def test_the_suggested_line_pasted_into_yaml_allows_the_request(asked):
    line = yaml.safe_load(explain(asked, initialCard={}).splitlines()[-1])
    assert born(initialCard={"lowerBound": {"positive": [line]}}).allows(asked)


@pytest.mark.parametrize("path", ["/**", "/data/*", "/a\nTo allow it", "/a\udcff"])
def test_a_strange_path_never_gets_a_wider_grant_suggested(path):
    text = explain(Request("filesystem", "write", path), initialCard={})
    assert text.encode().splitlines()[1].startswith(b"No grant can name it exactly")


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        (SAW, 'list "saw" under agents.A.tools in perdure.yaml'),
        (Request("env", "read", "MODE"), 'list "MODE" under agents.A.env'),
        (Request("filesystem", "read", "/data/a"), "list the file under agents.A.files"),
        (Request("network", "connect", "example.com:443"), "replaces the default card"),
    ],
)
def test_under_the_default_card_the_fix_is_to_list_the_thing(asked, advice):
    cards = [Card.model_validate_json(card.model_dump_json()) for card in born().cards]
    assert advice in Wallet("app", cards).explain(asked, "A/p1", "A")


@pytest.mark.parametrize("bound", ["lowerBound", "upperBound"])
def test_a_negative_is_quoted_with_its_place(bound):
    card = {"lowerBound": {"positive": [ANY_TOOL]}}
    card.setdefault(bound, {})["negative"] = [NO_SAW]
    text = explain(SAW, initialCard=card)
    assert f'agents.A.initialCard.{bound}.negative in perdure.yaml:\n  "{NO_SAW}"' in text


@pytest.mark.parametrize("granted", [[], [ANY_TOOL]])
def test_a_request_outside_the_upper_bound_names_each_list_that_lacks_it(granted):
    cap = ["tool(?component/knife) @ ?agent : invoke : *"]
    card = {"lowerBound": {"positive": granted}, "upperBound": {"positive": cap}}
    text = explain(SAW, initialCard=card)
    assert "agents.A.initialCard.upperBound.positive" in text
    assert ("lowerBound.positive" in text) is (not granted)


@pytest.mark.parametrize("extra", [{}, {"initialCard": {}}])
def test_a_read_only_file_is_explained_by_its_permissions(extra):
    files = [{"path": "/workspace/a", "source": "a"}]
    text = explain(Request("filesystem", "write", "/workspace/a"), files=files, **extra)
    assert "it is a read-only file" in text
    assert "`permissions: read-write` under agents.A.files" in text


def test_a_request_that_makes_no_sense_is_called_that():
    assert "not a valid request" in explain(Request("filesystem", "write", "relative"))
