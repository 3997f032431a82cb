"""Who gives way when a replica has as many backtests as it may."""

from unittest import mock

import pytest

from perdure_contracts import limits
from perdure_contracts.backtests import Cursor, Order, Page, Summary
from perdure_contracts.policy_api import RuleFile
from perdure_contracts.problems import Refusal
from perdure_record.backtests import run
from perdure_record.backtests.runs import Runs
from tests.integration.policy.signers import SIGNER

ORDER = Order(file=RuleFile(name="draft", text="rules: []"))


async def test_a_paused_backtest_goes_on_unless_its_place_was_needed(monkeypatch):
    clock = mock.Mock()
    monkeypatch.setattr(run, "time", clock)
    monkeypatch.setattr(run.asyncio, "create_subprocess_exec", mock.AsyncMock())
    monkeypatch.setattr(
        run.Run, "_ask", mock.AsyncMock(side_effect=lambda _: Page(summary=Summary()))
    )
    monkeypatch.setattr(run.Run, "_fetch", mock.AsyncMock())
    monkeypatch.setattr(Runs, "_revisions", mock.AsyncMock(return_value={}))
    monkeypatch.setattr(Runs, "_indexes", mock.AsyncMock(return_value=range(10)))
    recorder = mock.Mock(level=mock.AsyncMock(return_value=True))
    runs, cursors = (
        Runs(None, mock.Mock(replica="0" * 12), recorder, None, None, SIGNER.public_key),
        [],
    )
    for second in range(limits.BACKTESTS):
        clock.monotonic.return_value = second
        cursors.append(Cursor(cursor=(await runs.begin(ORDER)).cursor))
    with pytest.raises(Refusal, match="under way"):
        await runs.begin(ORDER)

    clock.monotonic.return_value = limits.BACKTEST_PAUSE_SECONDS - 1
    await runs.begin(ORDER)
    with pytest.raises(Refusal, match="left unread"):
        await runs.next(cursors[0])
    assert all([(await runs.next(each)).cursor for each in cursors[1:]])
