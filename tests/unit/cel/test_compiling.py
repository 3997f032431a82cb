import pytest

from perdure_contracts import limits
from perdure_gate.cel import Invalid, compile_expression
from perdure_gate.rules.variables import VARIABLES
from tests.unit.cel.engines import FAILS, ours


@pytest.mark.parametrize(
    ("text", "marked", "advice"),
    [
        ("tool.nmae", "nmae", 'Did you mean "name"?'),
        ('tool["nmae"]', '"nmae"', 'Did you mean "name"?'),
        ("commands.exists(c, c.progam == 'a')", "progam", 'Did you mean "program"?'),
        ("paths.exists(p, true) && p == ''", "p == ''", 'no variable "p"'),
        ("commands.program", "program", ".exists(each, ...)"),
        ("paths.length > 1", "length", 'Did you mean "size()"?'),
        ("len(paths)", "len", 'Did you mean "size"?'),
        ("cwd.lower()", "lower", 'Did you mean "lowerAscii"?'),
        ("contains(cwd, 'a')", "contains", "is a method"),
        ("cwd.int()", "int", "is not a method"),
        ("paths.contains('a')", "contains", '"item" in list'),
        ("paths.startsWith('a')", "startsWith", ".exists(each, each.startsWith(...))"),
        ("'a' in cwd", "in", 'text.contains("part")'),
        ("'git' in commands", "in", "Compare one of the fields: program, args"),
        ("cwd.startsWith()", "startsWith", "It takes (string, string)"),
        ("tool == 'Bash'", "==", "Compare one of the fields: name, kind, server"),
        ("size(paths) == '1'", "==", "int with string"),
        ("tool.kind in ['read', 'Write']", "'Write'", 'Did you mean "write"?'),
        ("'hooks' != source", "'hooks'", 'Did you mean "hook"?'),
        ("opaque == True", "True", 'Did you mean "true"?'),
        ("opaque && paths", "paths", "size(...) > 0"),
        ("1 + 1.0", "+", "double() or int()"),
        ("has(tool.server)", "server", "always there"),
        ("has(args['a'])", "has", '"a-b" in args'),
        ("args.exists(k, v, true)", "exists", "takes one name"),
        ("cwd.all(c, true)", "all", "goes over a list or a map"),
        ("cwd.matches('(?=a)')", "'(?=a)'", "no look-around"),
        ("['a', '('].exists(p, cwd.matches(p))", "p))", "missing )"),
        ("cwd.matches('\\d')", "\\d", "raw string"),
        ("cwd == '\\ud800'", "\\ud800", "no character"),
        ('cwd == "' + "\\\\" * 200, '"', "does not end"),
        ("{'a': 1, 'a': 2}", "{", "same key twice"),
        ("{true: 1}", "true", "a string or an int"),
        ("1 + 9223372036854775808", "922", "64 bits"),
        ("1 + 1e999", "1e", "64 bits"),
        ("1u", "1u", "uint is not supported"),
        ("b'a'", "b'", "Bytes are not supported"),
        ("timestamp(args.at)", "timestamp", "not supported"),
        ("math.greatest(1, 2)", "math", "not supported"),
        ("args.?a", "?a", "Optional values are not supported"),
        ("tool{a: 1}", "tool", "Messages are not supported"),
        (".cwd", ".cwd", "begin with a dot"),
        ("opaque and opaque", "and", '"&&"'),
        ("not opaque", "opaque", '"!"'),
        ("cwd = 'a'", "=", '"=="'),
        ("cwd == “a”", "“", "straight quotes"),
        ("size(paths", "", "ends too soon"),
        ("// nothing", "//", "ends too soon"),
    ],
)
def test_what_could_never_work_is_refused_at_its_place_with_advice(text, marked, advice):
    with pytest.raises(Invalid) as refused:
        compile_expression(text, VARIABLES)
    (fault,) = refused.value.faults
    assert advice in fault.text
    assert text[fault.at :].startswith(marked) if marked else fault.at == len(text)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("!" * 5000 + "true", "nested"),
        ("[" * 2000 + "]" * 2000, "nested"),
        ("1" + " + 1" * 2000, "nested"),
        ("1" * 5000, "64 bits"),
        (" " * limits.RULE_CHARS + "1", "characters"),
    ],
    ids=range(5),
)
def test_an_expression_out_of_bounds_is_refused(text, fault):
    with pytest.raises(Invalid, match=fault):
        compile_expression(text, VARIABLES)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r'r"\" + "\u00e9\"" + """a"b""" // "' + "\n + '//'", '\\é"a"b//'),
        ("[1, 2, // The last.\n]", [1, 2]),
        ("-9223372036854775808 < -0x10", True),
        ("5 > 1.5 && 1 == 1.0 && dyn(1) != dyn(true)", True),
        ('"ab".substring(1, 2)', "b"),
        ("[[1, 2], [3]].map(x, x.map(x, x * 2) + [size(x)])", [[2, 4, 2], [6, 1]]),
        ("['a'].exists(text, text == 'a') && text != 'a'", True),
        (" || ".join(["args.absent"] * 500) + " || true", True),
        ("args.absent && true", FAILS),
        ("[0, 1].exists_one(n, 1 / n == 1)", FAILS),
    ],
    ids=range(10),
)
def test_corners_that_the_other_engines_get_wrong_or_are_not_asked_about(text, value):
    assert ours(text) == value


def test_half_a_character_and_a_huge_integer_are_judged_like_any_value():
    args = {"s": "A\ud800b", "n": 10**400}
    assert ours('args.s.lowerAscii().matches("^a.b$")', args=args) is True
    assert ours("args.n > 1.5 && double(args.n) > 1e300", args=args) is True
    assert ours("args.n + 1 > 0", args=args) == FAILS


def test_values_nested_deeper_than_pythons_stack_are_compared():
    one, other = [], []
    for _ in range(5000):
        one, other = [one], [other]
    assert ours("args.a == args.b", args={"a": one, "b": other}) is True


def test_a_pattern_that_would_backtrack_for_ever_is_matched():
    assert ours('args.s.matches("^(a+)+$")', args={"s": "a" * 100_000 + "b"}) is False


HUGE = {"text": "a" * 4_000_000, "texts": ["b"] * 30_000}


@pytest.mark.parametrize(
    "text",
    [
        "texts.exists(a, texts.exists(b, a != b))",
        "texts.exists(a, text.contains(a))",
        "texts.exists(a, text.matches('b'))",
        "texts.exists(a, 'c' in texts)",
        "texts.exists(a, texts != texts)",
        "texts.exists(a, text in args)",
        "texts.map(a, texts + texts) == []",
        "texts.join(text) == ''",
        "text.replace('a', text) == ''",
        "text.split('') == []",
        "text.matches('(a|b)*a(a|b){' + '200}c')",
        "['a']" + ".map(s, s + s)" * 40 + " == []",
        "[1]" + ".map(s, [s, s])" * 40 + ".all(s, s == s)",
    ],
    ids=lambda text: text[:40],
)
def test_work_that_a_caller_could_multiply_is_bounded(text, monkeypatch):
    monkeypatch.setattr(limits, "RULE_STEPS", 20_000)
    assert ours(text, **HUGE) == FAILS


def test_one_pass_over_a_call_is_not_counted(monkeypatch):
    monkeypatch.setattr(limits, "RULE_STEPS", 0)
    assert ours("text.matches('b') || texts.exists(t, t.contains('c'))", **HUGE) is False
