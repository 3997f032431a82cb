import collections
import functools
import io
import ipaddress
import itertools
import logging
import random
import threading
from pathlib import Path

import httpx
import pydantic
import pytest

from perdure._state import fingerprint


class Report(pydantic.BaseModel, defer_build=True):
    lines: list[str]
    _views: int = 0

    @functools.cached_property
    def text(self):
        return "\n".join(self.lines)


class Touchy:
    def __getattribute__(self, name):
        raise AssertionError


class Agent:
    __slots__ = ("__dict__", "slot")

    def __init__(self):
        class Local:
            pass

        self.slot = [1]
        self.deep = {"a": [({"b": 1},)], "agent": self}
        self.report = Report.model_construct(lines=["a"])
        self.counts = collections.defaultdict(lambda: 0)
        self.local = Local()
        self.lock = threading.Lock()
        self.iterator = iter([1, 2])
        self.generator = (number for number in range(3))
        self.numbers = itertools.count()
        self.stream = io.StringIO()
        self.random = random.Random(1)
        self.first = self.second = []
        self.path = Path("/a/b")
        self.network = ipaddress.ip_network("192.0.2.0/24")
        self.log = logging.getLogger("agent")
        self.odd = [Touchy(), httpx.Headers(), float("nan"), 10**5000, "\ud800", object()]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("slot", lambda agent: agent.slot.append(2)),
        ("deep", lambda agent: agent.deep["a"][0][0].update(b=True)),
        ("report", lambda agent: setattr(agent.report, "_views", 1)),
        ("counts", lambda agent: agent.counts["read"]),
        ("local", lambda agent: setattr(agent.local, "a", 1)),
        ("lock", lambda agent: setattr(agent, "lock", threading.Lock())),
        ("iterator", lambda agent: next(agent.iterator)),
        ("generator", lambda agent: next(agent.generator)),
        ("numbers", lambda agent: next(agent.numbers)),
        ("stream", lambda agent: agent.stream.write("a")),
        ("random", lambda agent: agent.random.random()),
        ("second", lambda agent: setattr(agent, "second", [])),
        ("path", lambda agent: delattr(agent, "path")),
        ("new", lambda agent: setattr(agent, "new", None)),
    ],
)
def test_a_change_at_any_depth_shows_under_its_attribute_alone(name, change):
    agent = Agent()
    before = fingerprint(agent)
    change(agent)
    assert {each for each, _ in before.items() ^ fingerprint(agent).items()} == {name}


def test_caches_that_are_filled_by_reading_are_no_change():
    agent = Agent()
    before = fingerprint(agent)
    assert agent.report.text == "a"
    assert agent.report.model_dump() == {"lines": ["a"]}
    assert agent.path in {agent.path.parent / "b"}
    assert str(agent.network.broadcast_address) == "192.0.2.255"
    agent.log.debug("read")
    assert fingerprint(agent) == before


def test_taking_a_fingerprint_disturbs_nothing():
    agent = Agent()
    fingerprint(agent)
    assert (next(agent.iterator), next(agent.generator), next(agent.numbers)) == (1, 0, 0)
    assert (agent.counts, list(vars(agent.report))) == ({}, ["lines"])
