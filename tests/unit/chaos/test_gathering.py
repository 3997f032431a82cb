from types import SimpleNamespace

from perdure_cli.chaos.checks.any_app import index_is_level
from perdure_cli.chaos.gathering import Gatherer
from perdure_cli.chaos.history import History

AGENT = "town/Diarist/a"


class LateSnapshot:
    """An API whose one agent logs a snapshot just after its log is first read."""

    def __init__(self, miscount=0):
        self.log = [{"index": 0, "kind": "claim"}]
        self.miscount = miscount

    async def agents(self, **_):
        counts = {"entries": len(self.log) + self.miscount, "invocations": 0, "unfinished": 0}
        yield {"agent": AGENT, "status": "idle", **counts}

    async def oplog(self, agent):
        for entry in self.log:
            yield entry
        self.log[1:] = [{"index": 1, "kind": "snapshot"}]


async def violations(api):
    history = History()
    await Gatherer(api, SimpleNamespace(app="town", prefix=""), history).gather(1)
    return list(index_is_level(history))


async def test_an_entry_that_comes_after_the_log_was_read_is_no_violation():
    assert await violations(LateSnapshot()) == []


async def test_an_index_that_counts_too_many_is_one():
    assert await violations(LateSnapshot(miscount=1)) == [
        f"The log of {AGENT} has 2 entries, and the index 3."
    ]
