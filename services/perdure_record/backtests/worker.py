"""The process that judges one backtest, so that no draft takes the service's time or memory.

It reads a `Brief` on one line, and then runs of the record's lines, each ended by an empty line.
It answers the brief and each run with a `Reply` on one line.
"""

import gc
import itertools
import os
import sys
import time
from collections.abc import Iterator

import orjson

from perdure_contracts import limits
from perdure_contracts.backtests import Page
from perdure_contracts.problems import Problem, Refusal
from perdure_gate.backtest import Backtest
from perdure_gate.rules import read_rules
from perdure_ledger.canonical import restored
from perdure_record.backtests.messages import Brief, Reply

_COURTESY = 10
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def replies(lines: Iterator[bytes]) -> Iterator[Reply]:
    brief = Brief.model_validate_json(next(lines))
    order = brief.order
    rules = read_rules(order.file.text.encode(), order.file.name)
    backtest = Backtest(rules, brief.revisions, order.since, order.until)
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    yield Reply(page=Page(summary=backtest.tally.summary()))
    for first in lines:
        run = itertools.takewhile(b"\n".__ne__, itertools.chain([first], lines))
        yield Reply(page=_page(backtest, list(run)))


def _page(backtest: Backtest, run: list[bytes]) -> Page:
    """Of as many of the lines as a page has time and room for."""
    changes, read, room = [], 0, limits.PAGE_BYTES
    deadline = time.monotonic() + limits.BACKTEST_PAGE_SECONDS
    for line in run:
        entry = orjson.loads(line)
        event = restored(entry["body"]) if b'"$number"' in line else entry["body"]
        read += 1
        if changed := backtest.take(entry["index"], event, len(line)):
            changes.append(changed)
            room -= len(changed.model_dump_json())
        if room <= 0 or time.monotonic() > deadline:
            break
    return Page(changes=changes, summary=backtest.tally.summary(), read=read)


def _send(reply: Reply) -> None:
    sys.stdout.buffer.write(reply.model_dump_json().encode() + b"\n")
    sys.stdout.buffer.flush()


def main() -> None:
    os.nice(_COURTESY)
    try:
        for reply in replies(sys.stdin.buffer):
            _send(reply)
    except Refusal as refusal:
        _send(Reply(problem=Problem(code=refusal.code, detail=refusal.detail)))


if __name__ == "__main__":
    main()
