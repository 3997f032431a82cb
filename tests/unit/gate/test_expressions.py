"""Our regular expressions must mean the same in every Python that perdure runs on."""

import importlib
import pkgutil
import re
from re import _parser

import pytest

import perdure_gate
from benchmarks.detection.samples import agent_text
from perdure_executor.secrets import masking
from perdure_gate.redaction import Redactor, finders

ONE_STEP = {"LITERAL", "NOT_LITERAL", "IN", "ANY", "ATOMIC_GROUP"}


def loses_its_place(part):
    """Before 3.11.5, `(?:ab)*+` goes on from where its last try failed. `(?>ab)*+` does not."""
    if not isinstance(part, tuple | list | _parser.SubPattern):
        return False
    if isinstance(part, tuple) and part[0] is _parser.POSSESSIVE_REPEAT:
        (first, _), *rest = part[1][2]
        if rest or first.name not in ONE_STEP:
            return True
    return any(map(loses_its_place, part))


@pytest.mark.parametrize(("pattern", "does"), [("x|(?:ab)*+", True), ("(?>ab)*+[ab]++", False)])
def test_the_fault_is_recognised(pattern, does):
    assert loses_its_place(_parser.parse(pattern)) == does


def test_a_possessive_group_is_atomic_since_debian_12_has_python_3_11_2(monkeypatch):
    names = [each.name for each in pkgutil.walk_packages(perdure_gate.__path__, "perdure_gate.")]
    modules, samples = [masking, *map(importlib.import_module, names)], agent_text()
    patterns = [v for m in modules for v in vars(m).values() if isinstance(v, re.Pattern)]
    compile_ = re.compile
    finders.near.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(re, "compile", lambda *args: patterns.append(p := compile_(*args)) or p)
        redactor = Redactor("key")
        for sample in samples:
            redactor.text(sample.text)
    assert finders.near.cache_info().currsize > 30
    assert not [p for p in patterns if loses_its_place(_parser.parse(p.pattern, p.flags))]
