import pytest

from perdure_contracts.base import SECOND
from perdure_contracts.policy import Settings
from perdure_contracts.rules import Ask, Verdict
from perdure_gate.terms import terms_of


@pytest.mark.parametrize(
    ("asks", "settings", "expected"),
    [
        ([(None, None)], {}, (30, "block")),
        ([(None, None)], {"wait": 5, "on_timeout": "allow"}, (5, "allow")),
        ([(90, "block")], {"wait": 5, "on_timeout": "allow"}, (90, "block")),
        ([(10, "allow"), (90, "block"), (60, "block")], {}, (60, "block")),
        ([(10, "allow"), (90, "allow")], {}, (90, "allow")),
    ],
)
def test_a_hold_ends_when_an_ask_blocks_or_else_when_all_have_allowed(asks, settings, expected):
    asks = tuple(Ask(rule="r", wait=wait, on_timeout=on_timeout) for wait, on_timeout in asks)
    terms = terms_of(Verdict(action="ask", asks=asks), Settings(**settings), now=0)
    assert (terms.until / SECOND, terms.on_timeout) == expected
