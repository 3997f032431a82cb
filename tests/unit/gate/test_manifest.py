import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure_contracts.manifest import AgentSection, Manifest, ToolSection
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.revisions import Definitions
from perdure_gate.manifest import load_manifest

ROOT = Path(__file__).parents[3]
PARCEL = (ROOT / "examples/parcel/perdure.yaml").read_text()
HEAD = "app: shop\nmodules: [shop]\n"
METHOD = {"parameters": {}, "returns": {}}
CODE = Definitions.model_validate(
    {
        "agents": {"Clerk": {"methods": {"sell": METHOD}}, "Bank": {"methods": {"pay": METHOD}}},
        "tools": {"knife": {}},
        "middleware": ["audit"],
    }
)


def load(text):
    return load_manifest(text.encode())


def clerk(*lines):
    """A manifest whose fifth line is the first of `lines`."""
    return HEAD + "agents:\n  Clerk:\n" + "".join(f"    {line}\n" for line in lines)


def denying(grant):
    return clerk("initialCard:", "  upperBound:", "    negative:", f'      - "{grant}"')


def faults(action, *arguments):
    with pytest.raises(Refusal) as refused:
        action(*arguments)
    assert refused.value.code is Code.INVALID
    return refused.value.detail.splitlines()


def test_the_parcel_example_loads_and_survives_being_stored():
    loaded = load(PARCEL)
    loaded.check_sources(["parcel.py", "cable.txt"])
    assert len(loaded.manifest.agent("ParcelAgent").initial_card.upper_bound.negative) == 2
    assert Manifest.model_validate_json(loaded.manifest.model_dump_json()) == loaded.manifest


def test_the_manifest_in_the_docs_loads():
    text = re.search("```yaml\n(.*?)```", (ROOT / "docs/manifest.md").read_text(), re.DOTALL)[1]
    assert load(text).manifest.agents


def test_an_empty_section_means_the_defaults():
    manifest = load(clerk("files:", "tools:", "  knife:") + "  Bank:\n").manifest
    assert manifest.agents["Bank"] == AgentSection()
    assert manifest.agents["Clerk"].tools == {"knife": ToolSection()}


def test_an_explicitly_empty_card_is_not_the_default_card():
    assert load(clerk("initialCard: {}")).manifest.agent("Clerk").initial_card is not None


def test_env_values_keep_the_text_that_was_written():
    text = clerk("env: {PORT: 8080, V: 1.10, NO: no, MODE: 0755, AT: 12:30, N: null, E: }")
    assert load(text).manifest.agent("Clerk").env == {
        "PORT": "8080",
        "V": "1.10",
        "NO": "no",
        "MODE": "0755",
        "AT": "12:30",
        "N": "null",
        "E": "",
    }


def test_a_source_is_spelt_as_the_bundle_spells_it():
    loaded = load(clerk("files: [{path: /library/a, source: ./data//a}]"))
    assert loaded.manifest.agent("Clerk").files[0].source == "data/a"


@pytest.mark.parametrize(
    ("text", "start", "advice"),
    [
        ("modules: [a]", "1:", "app: parcel"),
        ("app: a", "1:", "modules: [parcel]"),
        ("app: My Shop\nmodules: [a]", "1: app:", 'Did you mean "my-shop"?'),
        ("app: a\nmodules: a", "2: modules:", "should be a list"),
        ("app: a\nmodules: [pkg/a.py]", "2: modules[0]:", 'Did you mean "pkg.a"?'),
        ("app: a\nmodules: [a, a]", "2: modules[1]:", "twice"),
        (HEAD + "version: 2", "3: version:", "Choose from: 1."),
        (HEAD + "agents:\n  clerk:", "4: agents.clerk:", 'Did you mean "Clerk"?'),
        (
            HEAD + "middleware: [{name: a, network: ['a:b']}]",
            "3: middleware[0].network[0]:",
            "port",
        ),
    ],
)
def test_a_fault_at_the_top_names_its_line_and_key(text, start, advice):
    [fault] = faults(load, text)
    assert fault.startswith(f"perdure.yaml:{start} ")
    assert advice in fault


@pytest.mark.parametrize(
    ("line", "key", "advice"),
    [
        ("initialCard:", "initialCard", "has no value"),
        ("initialCard: null", "initialCard", "has no value"),
        ("initial_card: {}", "initial_card", 'Did you mean "initialCard"?'),
        ("upperBound: {}", "upperBound", "belongs under agents.Clerk.initialCard."),
        ("initialCard: {upperBound: {negatve: []}}", "initialCard.upperBound.negatve", "negative"),
        ("tools: [knife]", "tools", "should be a mapping"),
        ("tools: {filesystemAccess: allowed}", "tools.filesystemAccess", "Clerk.tools.<name>"),
        ("tools: {a: {filesystemAccess: allow}}", "tools.a.filesystemAccess", '"allowed"?'),
        ("tools: {'*': }", "tools.*", "not a tool's name"),
        ("tools: {a: {network: ['https://a.test/']}}", "tools.a.network[0]", 'Write "a.test"'),
        ("tools: {a: {secretKeysReadable: ['*']}}", "tools.a.secretKeysReadable[0]", "in full"),
        ("env: {PERDURE_APP: x}", "env.PERDURE_APP", "set by perdure"),
        ("env: {A=B: x}", "env.A=B", "ASCII letters"),
        ('env: {A: "\\0"}', "env.A", "NUL"),
        ("files: [{path: a, source: a}]", "files[0].path", "not an absolute path"),
        ("files: [{path: /a/../b, source: a}]", "files[0].path", 'Write "/b"'),
        ("files: [{path: /a/, source: a}]", "files[0].path", "is a folder"),
        ("files: [{path: /workspace, source: a}]", "files[0].path", "is a folder"),
        ("files: [{path: /a/*, source: a}]", "files[0].path", "wildcard"),
        ("files: [{path: '/a ', source: a}]", "files[0].path", "space"),
        ("files: [{path: /lib64/a, source: a}]", "files[0].path", "belongs to the system"),
        ("files: [{path: /a, source: a}, {path: /a, source: b}]", "files[1].path", "twice"),
        ("files: [{path: /a/b, source: a}, {path: /a, source: b}]", "files[0].path", "is a file"),
        ("files: [{path: /a, source: b/../../a}]", "files[0].source", "inside the app"),
        ("files: [{path: /a, source: /a}]", "files[0].source", "inside the app"),
        ("files: [{path: /a, source: data\\a}]", "files[0].source", '"data/a"'),
        ("files: [{path: /a}]", "files[0]", '"source" is missing'),
    ],
)
def test_a_fault_in_an_agent_names_its_line_and_key(line, key, advice):
    [fault] = faults(load, clerk(line))
    assert fault.startswith(f"perdure.yaml:5: agents.Clerk.{key}: ")
    assert advice in fault


@pytest.mark.parametrize(
    ("grant", "advice"),
    [
        ("filesystem(?agent) @ ?agent : wirte : /a", 'Did you mean "write"?'),
        ("filesystem(?agent) @ ?agent : write : /etc/**", "/etc belongs to the system"),
        ("env(?agent) @ ?agent : read : PERDURE_AP", 'Did you mean "PERDURE_APP"?'),
    ],
)
def test_a_grant_that_can_never_match_is_refused_at_its_line(grant, advice):
    [fault] = faults(load, denying(grant))
    assert fault.startswith("perdure.yaml:8: agents.Clerk.initialCard.upperBound.negative[0]: ")
    assert advice in fault


@pytest.mark.parametrize("quotes", [("", ""), ("“", "”")])
def test_every_grant_without_straight_quotes_is_shown_with_them(quotes):
    grants = re.findall('"(.*)"', PARCEL)
    reported = faults(load, re.sub('"(.*)"', rf"{quotes[0]}\1{quotes[1]}", PARCEL))
    assert [fault.partition("straight quotes: ")[2] for fault in reported] == [
        f'"{grant}"' for grant in grants
    ]


def test_a_grant_that_yaml_takes_for_a_mapping_gets_the_same_hint():
    [fault] = faults(load, denying("env(?agent) @ ?agent:read : A").replace('"', ""))
    assert fault.endswith('straight quotes: "env(?agent) @ ?agent:read : A"')


def test_a_tools_host_must_be_within_the_upper_bound():
    text = denying("network(?agent) @ ?agent : connect : *.internal")
    [fault] = faults(load, text + "    tools: {a: {network: [a.test, 'db.internal:5432']}}")
    assert fault.startswith("perdure.yaml:9: agents.Clerk.tools.a.network[1]: ")
    assert "upper bound" in fault


def test_faults_of_every_kind_are_reported_together_in_the_order_of_their_lines():
    text = clerk("env: {PERDURE_X: 1}", "tool: {}", "env: {}", "files: [{path: a, source: a}]")
    reported = faults(load_manifest, text.replace("shop", "Shop", 1).encode(), "shop/perdure.yaml")
    assert [fault.split(": ")[0] for fault in reported] == [
        f"shop/perdure.yaml:{line}" for line in (1, 5, 6, 7, 8)
    ]


def test_a_module_is_found_as_a_file_or_as_a_package():
    loaded = load("app: a\nmodules:\n- shop\n- shop.till\n- shop.tills")
    [fault] = faults(loaded.check_sources, ["shop/__init__.py", "shop/till.py"])
    assert fault.startswith("perdure.yaml:5: modules[2]: ")
    assert 'Did you mean "shop.till"?' in fault


@pytest.mark.parametrize(
    ("source", "advice"), [("data/Price.csv", '"data/prices.csv"?'), ("data", "is a folder")]
)
def test_a_source_must_be_a_file_in_the_bundle(source, advice):
    loaded = load(clerk("files:", "- path: /a", f"  source: {source}"))
    [fault] = faults(loaded.check_sources, ["shop.py", "data/prices.csv"])
    assert fault.startswith("perdure.yaml:7: agents.Clerk.files[0].source: ")
    assert advice in fault


@pytest.mark.parametrize(
    ("text", "line", "meant"),
    [
        (HEAD + "agents:\n  Clerck:", 4, "Clerk"),
        (HEAD + "middleware: [{name: audi}]", 3, "audit"),
        (clerk("middleware: [{name: audi}]"), 5, "audit"),
        (clerk("tools:", "  knife: {middleware: [{name: audi}]}"), 6, "audit"),
        (clerk("tools:", "  knive:"), 6, "knife"),
        (denying("tool(?component/knive) @ ?agent : invoke : *"), 8, "knife"),
        (denying("agent(?component/Bnak) @ ?agent : invoke : *"), 8, "Bank"),
        (denying("agent(shop/Bnak) @ ?agent : invoke : pay"), 8, "Bank"),
        (denying("agent(?component/Bank) @ ?agent : invoke : sell"), 8, "pay"),
        (denying("agent(?component/*) @ ?agent : invoke : sel"), 8, "sell"),
    ],
)
def test_whatever_the_manifest_names_must_be_in_the_code(text, line, meant):
    [fault] = faults(load(text).check_definitions, CODE)
    assert fault.startswith(f"perdure.yaml:{line}: ")
    assert meant in fault.rpartition('". ')[2]


def test_wildcards_and_other_apps_types_need_no_definition():
    grants = [
        "tool(?component/*) @ ?agent : invoke : *",
        "agent(?component/*) @ ?agent : invoke : pay",
        "agent(?component/Bank) @ ?agent : invoke : *",
        "agent(other/Vault) @ ?agent : invoke : open",
        "tool(?component/saw) @ ?agent : invoke : *",
    ]
    loaded = load(clerk(f"initialCard: {{lowerBound: {{positive: {grants}}}}}"))
    [fault] = faults(loaded.check_definitions, CODE)
    assert "positive[4]" in fault


edits = st.tuples(
    st.integers(0, len(PARCEL)),
    st.integers(0, 30),
    st.text("\n\t -:[]{}\"'*&!<?#,|\\é", max_size=4),
)


@settings(deadline=None, database=None, max_examples=200)
@given(st.lists(edits, min_size=1, max_size=3))
def test_a_mangled_manifest_either_loads_or_is_refused_by_line(changes):
    text = PARCEL
    for start, length, typed in changes:
        text = text[:start] + typed + text[start + length :]
    try:
        reported = [] if load(text).manifest.app else ["an app with no name"]
    except Refusal as refusal:
        reported = refusal.detail.split("\n")
    assert all(re.match(r"perdure\.yaml:\d+: ", fault) for fault in reported)
