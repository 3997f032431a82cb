"""Callers that keep a cluster busy, and remember whatever went wrong for them."""

import asyncio
import contextlib
from pathlib import Path

import httpx

from perdure.errors import PerdureError
from perdure_cli.app_folder import read_app
from tests.k8s.installation import SECONDS
from tests.support.apps import Remote, unique
from tests.support.waiting import eventually

APP = Path(__file__).with_name("app")


class Callers:
    """Each has a counter of its own, so it knows what every answer must be."""

    def __init__(self):
        self.counts = {}
        self.errors = []
        self.stopping = False

    async def keep_adding(self, name, add):
        self.counts[name] = 0
        while not self.stopping and not self.errors:
            try:
                count = await add(name)
            except (PerdureError, httpx.HTTPError) as error:
                self.errors.append(f"{name}: {error!r}")
                return
            self.counts[name] += 1
            if count != self.counts[name]:
                self.errors.append(f"{name}: {count} in place of {self.counts[name]}")

    async def during(self, change, *args):
        """Make a change, and see every caller answered twice more after it."""
        await asyncio.to_thread(change, *args)
        then = dict(self.counts)

        def answered():
            return self.errors or all(self.counts[name] > then[name] + 1 for name in then)

        await eventually(answered, "every caller to be answered", timeout=SECONDS)
        assert self.errors == []


@contextlib.asynccontextmanager
async def calling(installation, clients, bare=0):
    """`clients` use perdure's client. `bare` ones send each request once, on a new connection."""
    url, token = installation.address()
    headers = {"Authorization": f"Bearer {token}", "Connection": "close"}
    async with (
        Remote(url, token) as api,
        httpx.AsyncClient(base_url=url, headers=headers, timeout=SECONDS, trust_env=False) as http,
    ):

        async def by_client(name):
            return await api.agent("load/Counter", name).call("add")

        async def by_hand(name):
            response = await http.post(f"/v1/apps/load/agents/Counter/{name}/invoke/add", json={})
            if response.status_code != httpx.codes.OK:
                raise httpx.HTTPError(response.text)
            return response.json()["result"]

        await api.deploy(read_app(APP))
        callers = Callers()
        async with asyncio.TaskGroup() as tasks:
            for prefix, add, count in (("client", by_client, clients), ("bare", by_hand, bare)):
                for _ in range(count):
                    tasks.create_task(callers.keep_adding(unique(prefix), add))
            await callers.during(lambda: None)
            yield callers
            callers.stopping = True
        assert callers.errors == []
        assert await read_counts(installation, callers.counts) == callers.counts
        print(
            f"\n{sum(callers.counts.values())} invocations by {clients + bare} callers, no error."
        )


async def read_counts(installation, names):
    async with Remote(*installation.address()) as api:
        return {name: await api.agent("load/Counter", name).call("read") for name in names}
