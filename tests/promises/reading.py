"""All that a cluster says of what it stores, as plain data."""

from perdure._holds import Holds
from tests.e2e.record.reading import events

TILLS = ("front", "é back/1", "copy", "waiting")
_LISTS = ("apps", "rules", "rules/history", "settings", "containment", "secrets", "tokens")


def till(remote, name):
    return remote.agent("shop/Till", name)


async def read_all(remote):
    agents = {}
    for agent in (*(till(remote, name) for name in TILLS), remote.agent("shop/Tally", "all")):
        files = ("/prices.txt", "/workspace/roll") if "/Till/" in agent.id else ()
        agents[agent.id] = {
            "log": await agent.log(),
            "cards and schedules": await remote.inspect(agent.id),
            "state": await agent.call("state"),
            "files": {path: await agent.read(path) for path in files},
        }
    return {
        "agents": agents,
        "holds": [each async for each in Holds(remote).each("decided")],
        "record": [each.model_dump(mode="json") for each in await events(remote)],
        **{name: await remote.get(f"/v1/{name}") for name in _LISTS},
    }


def lost(then, now, path=""):
    """Where `now` lacks something of `then`. Objects may gain fields, and lists later items."""
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() <= now.keys():
        return [each for key in then for each in lost(then[key], now[key], f"{path}/{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) <= len(now):
        return [
            each for at, item in enumerate(then) for each in lost(item, now[at], f"{path}/{at}")
        ]
    return [] if then == now else [f"{path}: {then!r:.200} has become {now!r:.200}"]
