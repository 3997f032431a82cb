import pytest

from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_executor.residents import Residents


async def test_no_ephemeral_invocation_begins_once_its_shard_has_moved():
    """A drain would not wait for it, so it would be cut short and run again elsewhere."""
    residents = Residents(None, owns=lambda _: False)
    with pytest.raises(Refusal) as refused:
        async with residents.visit_ephemeral(AgentId.parse("town/Visitor/late"), "key"):
            pass
    assert refused.value.code is Code.UNAVAILABLE
