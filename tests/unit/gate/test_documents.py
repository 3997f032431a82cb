import codecs
import json
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_gate.documents import load


class Step(BaseModel):
    name: str
    mode: Literal["fast", "careful"] = "fast"
    tries: int = Field(default=1, ge=1)
    tags: tuple[str, ...] = ()


class Plan(BaseModel):
    title: str = ""
    steps: list[Step] = []
    named: dict[str, Step] = {}


def read(text, **options):
    return load(text if isinstance(text, bytes) else text.encode(), "f.yaml", Plan, **options)


def faults(text, **options):
    with pytest.raises(Refusal) as refused:
        read(text, **options)
    return refused.value.detail.split("\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings_and_line_ends_change_neither_values_nor_lines(encoding, newline):
    text = f"# Größe{newline}title: 日本 🎁{newline}"
    assert read(text.encode(encoding)).value.title == "日本 🎁"
    assert faults(f"{text}nope: 1".encode(encoding))[0].startswith("f.yaml:3: nope:")


def test_json_is_read_with_its_escaped_emoji():
    assert read(json.dumps({"title": "🎁"})).value.title == "🎁"


def test_the_model_decides_what_a_scalar_is():
    step = read("steps: [{name: 1.10, tries: 3, tags: [no, 0x10, 2026-01-01, ~]}]").value.steps[0]
    assert step == Step(name="1.10", tries=3, tags=("no", "0x10", "2026-01-01", "~"))


def test_document_markers_around_one_document_are_fine():
    assert read("%YAML 1.1\n---\ntitle: a\n...\n---\n").value.title == "a"


def test_aliases_and_merges_work_and_a_word_may_be_overridden():
    text = (
        "named:\n  a: &a {name: a, tags: &t [x]}\n  b: {<<: *a, name: b}\n  c: {name: c, tags: *t}"
    )
    steps = read(text).value.named.values()
    assert [(step.name, step.tags) for step in steps] == [(name, ("x",)) for name in "abc"]


A_AND_B = "named:\n  a: &a {name: a, tags: [x]}\n  b: &b {name: b}\n  c:\n"


@pytest.mark.parametrize(
    ("text", "start", "advice"),
    [
        ("", "1:", "empty"),
        ("# nothing\n", "1:", "empty"),
        ("- a", "1:", "should be a mapping"),
        ("title: a\n'title': b", "2: title:", "duplicate of the one on line 1"),
        ("steps: [{name: a, name: b}]", "1: steps[0].name:", "duplicate"),
        (A_AND_B + "    <<: *a\n    <<: *b", "6: named.c.<<:", "duplicate of the one on line 5"),
        (A_AND_B + "    <<: [*a, *b]", "5: named.c.name:", "lines 2 and 3"),
        (A_AND_B + "    <<: *a\n    tags: [y]", "6: named.c.tags:", "would drop"),
        (A_AND_B + "    name: c\n    <<: a", "6: named.c.<<:", "Only mappings"),
        ("title: a\n---\ntitle: b", "3:", "second YAML document"),
        ("steps:\n\t- name: a", "2:", "tab"),
        ("title:\ta", "1:", "tab"),
        ("steps:\n- name: a\n\xa0\xa0- b", "3:", "U+00A0"),
        ("title:\xa0a", "1:", "U+00A0"),
        ("steps: [\n{name: a}\ntitle: b", "3:", "from line 1"),
        ("title: *nowhere", "1:", "undefined alias"),
        ("title: !!python/name:len ''", "1: title:", "as a tag"),
        ("\ntitle: a\x1b", "2:", "U+001B"),
        ('title: "\\ud800"', "1: title:", "half a character"),
        ('title: "\\UFFFFFFFF"', "1:", "out of range"),
        ("[a]: b", "1:", "A key is text"),
        ("\n\ntitle: caf\xe9 x".encode("latin-1"), "3:", "Save the file as UTF-8"),
        (codecs.BOM_UTF8 + b"\n\n\xe9: x", "3:", "0xE9"),
        ('title: "a\u2028b"\nnope: 1', "2: nope:", "Choose from: named, steps, title."),
        ('"\\e[2J": 1', '1: "\\x1b[2J":', "no such key"),
        ("titel: a", "1: titel:", 'Did you mean "title"?'),
        ("tags: [a]", "1: tags:", "belongs under steps or under named.<name>"),
        ("steps:\n- name: a\n  title: b", "3: steps[0].title:", "belongs at the top level"),
        ("steps:\n- name: a\n  mode: carful", "3: steps[0].mode:", 'Did you mean "careful"?'),
        ("steps:\n- name: a\n  tries: 0", "3: steps[0].tries:", "greater than or equal to 1"),
        ("steps:\n- name: a\n- mode: fast", "3: steps[1]:", '"name" is missing'),
        ("steps:\n- name: [a]", "2: steps[0].name:", "should be text, but is a list"),
        ("steps: a", "1: steps:", 'should be a list, but is "a"'),
    ],
)
def test_a_fault_is_reported_once_with_its_line_and_key(text, start, advice):
    [fault] = faults(text)
    assert fault.startswith(f"f.yaml:{start} ")
    assert advice in fault


def doubling(item):
    return "a0: &a0 {k: v}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {item.replace('*', f'*a{n}')}\n" for n in range(25)
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (doubling("[*, *]"), "aliases written out"),
        (doubling("{<<: [*, *]}"), "aliases written out"),
        (f"title: &a {'x' * 50_000}\nsteps: [{'*a,' * 100}]", "aliases written out"),
        ("steps: &a [*a]", "refers to itself"),
        ("named: &a {<<: *a}", "refers to itself"),
        ("[" * 100_000, "nested more than"),
        ("#" * (limits.MANIFEST_BYTES + 1), "may take"),
    ],
    ids=["aliases", "merges", "long text", "list cycle", "merge cycle", "depth", "size"],
)
def test_a_file_cannot_grow_without_bound(text, advice):
    assert advice in faults(text)[-1]


def test_a_flood_of_faults_is_cut_short():
    reported = faults("".join(f"key{n}: 1\n" for n in range(500)))
    assert len(reported) == limits.REPORTED_FAULTS + 1
    assert "more faults" in reported[-1]


def test_the_owners_checks_keep_their_lines_when_an_earlier_item_is_dropped():
    def check(plan):
        return [(("steps", index, "name"), "Taken.") for index in range(len(plan.steps))]

    reported = faults("steps:\n- oops\n- mode: fast\n  name: b", check=check)
    assert reported[0].startswith("f.yaml:2: steps[0]: ")
    assert reported[1:] == ["f.yaml:4: steps[1].name: Taken."]


class Case(BaseModel):
    id: str = ""
    step: str | Step = ""
    data: dict[str, Any] = {}


class Cases(BaseModel):
    cases: list[Case] = []


def test_choices_are_read_in_any_case_only_where_that_is_asked_for():
    text = "steps: [{name: a, mode: Careful}]"
    assert read(text, any_case=True).value.steps[0].mode == "careful"
    assert 'Did you mean "careful"?' in faults(text)[0]


def test_where_any_value_will_do_a_scalar_is_what_json_would_make_of_it():
    text = b"cases: [{data: {a: [1, 1.5, True, '1', no, 010, 2026-01-01, ~]}}]"
    values = load(text, "f.yaml", Cases).value.cases[0].data["a"]
    assert json.dumps(values) == '[1, 1.5, true, "1", "no", "010", "2026-01-01", null]'


def test_a_fault_in_an_item_names_its_id_and_a_section_may_be_text():
    text = b"cases: [{id: a, step: b}, {id: c, step: {name: d, nope: 1}}, {nope: 1}]"
    with pytest.raises(Refusal) as refused:
        load(text, "f.yaml", Cases)
    keys = [line.split(": ")[1] for line in refused.value.detail.split("\n")]
    assert keys == ['cases["c"].step.nope', "cases[2].nope"]


def test_a_leading_exclamation_mark_is_not_dropped():
    assert 'YAML reads "!" as a tag' in faults("title: ! done")[0]
