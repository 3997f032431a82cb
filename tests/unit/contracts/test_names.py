import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from perdure_contracts import limits
from perdure_contracts.names import SHARDS, AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import Layout, agent_key

untimed = settings(deadline=None, suppress_health_check=[HealthCheck.too_slow], database=None)

printable = st.characters(exclude_categories=("Cc", "Cs", "Zl", "Zp"))
# A small alphabet of what subjects and escapes give a meaning to, so that near misses are likely.
awkward = st.sampled_from([".", "%", "2E", "2F", "25", "/", "*", ">", " ", "+", "é", "e\u0301"])
names = st.text(printable, min_size=1, max_size=100) | st.lists(awkward, max_size=4).map("".join)
agents = st.builds(
    AgentId,
    st.sampled_from(["a", "a-b", "a_2"]),
    st.sampled_from(["T", "T_2", "Ящик"]),
    names.filter(lambda name: name not in ("", ".", "..")),
)


@untimed
@given(agents)
def test_a_subject_has_three_plain_tokens(agent):
    match = re.fullmatch(r"oplog\.(\d+)\.[A-Za-z0-9%/_~-]+", agent.subject)
    assert match
    assert int(match[1]) == agent.shard < SHARDS


@untimed
@given(agents)
def test_a_subject_and_an_id_both_lead_back_to_the_agent(agent):
    assert AgentId.from_subject(agent.subject) == agent
    assert AgentId.parse(str(agent)) == agent


@untimed
@given(st.sets(agents, max_size=30))
def test_no_two_agents_share_a_subject_or_a_key(many):
    assert len({agent.subject for agent in many}) == len(many)
    assert len({agent_key(agent) for agent in many}) == len(many)


def test_a_stored_agents_subject_never_changes():
    agent = AgentId("parcel", "ParcelAgent", "a.b *>é")
    assert agent.subject == "oplog.183.parcel/ParcelAgent/a%2Eb%20%2A%3E%C3%A9"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Type/name", "app/Type/name"),
        ("App/Type/name", "not an app's name"),
        ("app\n/Type/name", "not an app's name"),
        ("app/type/name", "not an agent type"),
        ("app//name", "not an agent type"),
        ("app/Type/", "cannot name"),
        ("app/Type/..", "cannot name"),
        ("app/Type/a\0", "cannot name"),
        ("app/Type/a\r\nb", "cannot name"),
        ("app/Type/\ud800", "cannot name"),
        ("app/Type/" + "é" * (limits.AGENT_NAME_BYTES // 2 + 1), "shorter"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_id_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refusal, match=cause) as raised:
        AgentId.parse(text)
    assert raised.value.code is Code.INVALID


@pytest.mark.parametrize("count", [1, 3, 8, SHARDS])
def test_every_shard_lies_in_exactly_one_stream(count):
    layout = Layout(streams=count)
    placed = [(n, stream) for stream, shards in layout.shards_by_stream().items() for n in shards]
    assert sorted(placed) == [(n, layout.stream_of(n)) for n in range(SHARDS)]
