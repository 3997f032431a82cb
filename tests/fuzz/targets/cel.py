"""A rule's `when`. It is refused with its place, or else the index changes none of its answers."""

from perdure_contracts.calls import Call, Returned, Tool
from perdure_contracts.rules import Rule
from perdure_gate.cel import Invalid, Unevaluable
from perdure_gate.rules import Rulebook
from perdure_gate.rules.conditions import compile_condition, placed
from perdure_gate.rules.variables import CallScope

SEEDS = [
    b'commands.exists(c, c.program == "git" && "--force" in c.args)',
    b'paths.all(p, p.startsWith("/a/") || p.endsWith(".pem")) && !opaque',
    b'tool.name in ["pay", "b"] && args.n * 2 - 1 > 5.5 / 2.0 || args.n % 2 == 0',
    b'has(args.to) ? args.to.lowerAscii().matches(r"^a.*\\.com$") : size(hosts) >= 1u',
    b'args.items.filter(i, i != null).map(i, string(i)).exists_one(s, s.contains("\\x31"))',
    b'{"a": [1], "b": [-2]}[args.to][0] == int("7") + int(double(args.n))',
    b'result.text.split(",")[1].trim().replace("a", "b").substring(1, 2) != """c"""',
    b'result.injection_score > 0.5 && "a" in session.labels && args["to"] == cwd // why',
]
WORDS = r"""
( ) [ ] { } . , ? : ! - + * / % == != < <= && || 0 1 -1 0x 1e999 9223372036854775807 u b r "" \u \U
\0 true null args args.n args.to args.items args.big args.far tool.kind writes dyn( type( bool(
uint( bytes( int( double( string( size( has( .join( .indexOf( .charAt( .split( .matches(
.upperAscii() .exists(x, in
"""

_ARGUMENTS = [
    {"command": "git push --force /a/b.pem https://a.example"},
    {"n": 7, "to": "a", "items": [1, None, "é", [2], {"a": 1.5}], "big": 10**400, "far": 1e308},
    {"n": "7", "to": ["A.com"], "items": {}, "big": float("nan"), "far": float("inf")},
    {"n": -(2**63), "to": "A\ud800\0.COM", "items": "", "big": "9" * 5000, "far": True},
]
_CALLS = [
    Call(tool=Tool(name="pay", kind="shell"), args=args, result=Returned(text="a, abc"))
    for args in _ARGUMENTS
]


def check(data):
    text = data.decode(errors="replace")
    try:
        condition = compile_condition(text, "result")
    except Invalid as invalid:
        assert invalid.faults  # noqa: PT017
        for fault in invalid.faults:
            assert 0 <= fault.at <= len(text)
            placed(fault, text).encode()
        return
    book = Rulebook([Rule(id="a", when=text, stage="result", action="block")])
    for call in _CALLS:
        try:
            holds = condition.holds(CallScope(call))
        except Unevaluable:
            holds = True
        assert book.judge(call).action == {True: "block", False: "allow"}[holds]
