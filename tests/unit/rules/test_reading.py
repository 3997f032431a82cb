import pytest

from perdure_contracts.calls import Call
from perdure_contracts.problems import Refusal
from perdure_contracts.rules import Rule
from perdure_gate.rules import read_rules

FILE = """version: 1
rules:
  - id: big-refunds
    when: tool.name == "refund" && args.amount > 500
    action: Ask
    reason: >
      Large refunds
      need a look.
    decider: REVIEWER
    reviewer_may_approve: true
    wait: 2d
    on_timeout: Allow
    mode: Observe
    labels: [refunded]
    examples:
      match:
        - {tool: {name: refund}, args: {amount: 900, code: "900", rush: true, land: no, note: ~}}
      no_match: [ls]
"""


def one(**keys):
    keys = {"id": "r", "when": "opaque", "action": "ask"} | keys
    lines = (f"{key}: {value}" for key, value in keys.items() if value is not None)
    return "rules:\n  - " + "\n    ".join(lines) + "\n"


def faults(text):
    with pytest.raises(Refusal) as refused:
        read_rules(text.encode(), "r.yaml")
    return refused.value.detail.split("\n")


@pytest.mark.parametrize("data", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_is_read_with_its_words_in_any_case_and_its_examples_typed(data):
    args = {"amount": 900, "code": "900", "rush": True, "land": "no", "note": None}
    (rule,) = read_rules(data, "r.yaml")
    assert rule == Rule(
        id="big-refunds",
        when='tool.name == "refund" && args.amount > 500',
        action="ask",
        reason="Large refunds need a look.",
        decider="reviewer",
        reviewer_may_approve=True,
        wait=172_800,
        on_timeout="allow",
        mode="observe",
        labels=("refunded",),
        examples={"match": [Call(tool={"name": "refund"}, args=args)], "no_match": ["ls"]},
    )
    assert Rule.model_validate_json(rule.model_dump_json()) == rule


def test_a_workspace_may_have_no_rules_but_must_say_so():
    assert read_rules(b"rules: []", "r.yaml") == ()
    assert '"rules" is missing' in faults("version: 1")[0]
    assert faults("# nothing") == ["r.yaml:1: The file is empty."]


@pytest.mark.parametrize(
    ("wait", "seconds"), [("30s", 30), ("1.5H", 5400), ("1h 30m", 5400), (None, None)]
)
def test_a_wait_is_a_duration(wait, seconds):
    assert read_rules(one(wait=wait).encode(), "r.yaml")[0].wait == seconds


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (one(id=None), '2: rules[0]: "id" is missing'),
        (one(id="no spaces"), '2: rules["no spaces"].id: "no spaces" cannot be an id'),
        (one(when=None), '2: rules["r"]: "when" is missing'),
        (one(action=None), '2: rules["r"]: "action" is missing. Choose from: flag, redact, ask'),
        (one(action="blok"), '4: rules["r"].action: "blok" is not a valid value. Did you mean "b'),
        (one(action="allow"), '4: rules["r"].action: "allow" is not a valid value'),
        (one(reasons="x"), '5: rules["r"].reasons: There is no such key here. Did you mean "reas'),
        (one() + "    when: 'true'", '5: rules["r"].when: This key is a duplicate'),
        (one() + one()[7:], '5: rules["r"].id: An earlier rule has this id'),
        (one(labels="[a b]"), '5: rules["r"].labels[0]: "a b" cannot be a label'),
        (one(labels="a"), '5: rules["r"].labels: This should be a list'),
        (one(wait="30"), '5: rules["r"].wait: "30" is not a duration'),
        (one(wait="5ms"), '5: rules["r"].wait: "5ms" is not a duration'),
        (one(wait="-1s"), '5: rules["r"].wait: "-1s" is not a duration'),
        (one(wait="0s"), '5: rules["r"].wait: A wait is longer than 0s'),
        (one(wait="366d"), '5: rules["r"].wait: A wait is longer than 0s, and at most 365d'),
        (one(action="block", decider="team"), '5: rules["r"].decider: Only a rule that holds'),
        (one(action="flag", wait="1s"), '5: rules["r"].wait: Only a rule that holds'),
        (one(reviewer_may_approve="true"), '5: rules["r"].reviewer_may_approve: The reviewer sees'),
        (one(when='result.text == ""'), '3: rules["r"].when: Column 1, at `result.text == ""`: Th'),
        (one(when="paths"), '3: rules["r"].when: Column 1, at `paths`: This should be true or f'),
        (one(when="! opaque"), '3: rules["r"].when: YAML reads "!" as a tag'),
        (one(when='"a" in paths'), "3: YAML misreads this expression"),
        (one(when="opaque ? true : false"), "3: YAML misreads this expression"),
        (one(when="[1].all(n, n > 0)"), "3: YAML misreads this expression"),
        (
            one(examples="{match: [{tool: {name: a}, arg: {}}]}"),
            '5: rules["r"].examples.match[0].a',
        ),
        (one(examples="{match: [{tool: {name: a}, result: {}}]}"), '5: rules["r"].examples.match['),
        ("version: 2\n" + one(), '1: version: "2" is not a valid value'),
    ],
)
def test_a_fault_is_told_once_with_its_line_and_its_rule(text, fault):
    (told,) = faults(text)
    assert told.startswith(f"r.yaml:{fault}")


def test_every_fault_is_told_in_one_go():
    when = '|\n      tool.kind == "Shell"\n        && result.txt.matches("(")'
    told = faults(one(when=when, action="deny") + one(id="s", when="pahts == []")[7:])
    assert [line.split(", at `")[0].split(" is not")[0] for line in told] == [
        'r.yaml:3: rules["r"].when: Line 1, column 14',
        'r.yaml:3: rules["r"].when: Line 2, column 6',
        'r.yaml:3: rules["r"].when: Line 2, column 13',
        'r.yaml:3: rules["r"].when: Line 2, column 25',
        'r.yaml:6: rules["r"].action: "deny"',
        'r.yaml:8: rules["s"].when: Column 1',
    ]


@pytest.mark.parametrize(("own", "mode"), [(None, "observe"), ("enforce", "enforce")])
def test_a_files_mode_is_for_the_rules_that_have_none(own, mode):
    (rule,) = read_rules(f"mode: Observe\n{one(mode=own)}".encode(), "r.yaml")
    assert rule.mode == mode
