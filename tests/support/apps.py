"""Deploying the tests' apps, and driving their agents through the gateway."""

import json
import uuid
from pathlib import Path
from textwrap import dedent

from perdure._api import Api
from perdure_cli.app_folder import read_app
from perdure_gate.bundles import pack
from tests.support.waiting import eventually

APPS = Path(__file__).parents[1] / "apps"


def unique(prefix="a"):
    return f"{prefix}{uuid.uuid4().hex[:10]}"


class Remote(Api):
    @classmethod
    def of(cls, stack):
        return cls(stack.url, stack.token)

    async def deploy_app(self, name):
        return await self.deploy(read_app(APPS / name))

    async def deploy_code(self, code, manifest="", app=None):
        """Deploy one module, as a new app unless `app` names one. Returns the app's name."""
        app = app or unique("app")
        manifest = f"app: {app}\nmodules: [main]\n{dedent(manifest)}"
        await self.deploy(
            pack({"perdure.yaml": manifest.encode(), "main.py": dedent(code).encode()})
        )
        return app

    def agent(self, app_and_type, name=None):
        return RemoteAgent(self, f"{app_and_type}/{name or unique()}")


class RemoteAgent:
    def __init__(self, api, agent):
        self.api = api
        self.id = agent

    async def call(self, method, /, key=None, **args):
        return json.loads(await self.api.invoke(self.id, method, _json(args), key or unique()))

    async def send(self, method, /, key=None, **args):
        await self.api.send(self.id, method, _json(args), key := key or unique())
        return key

    async def run(self, script, /, port=0, key=None):
        """For the town's agents: run lines of Python as an invocation."""
        return await self.call("run", key=key, script=dedent(script), port=port)

    async def begin(self, script, /, port=0):
        return await self.send("run", script=dedent(script), port=port)

    async def reload(self):
        """Make the executor drop the agent and replay it, without the cost of a kill."""
        await self.api.interrupt(self.id)
        await self.api.resume(self.id)

    async def result(self, key):
        return json.loads(await self.api.result(self.id, key))

    async def log(self, *kinds):
        return [e async for e in self.api.oplog(self.id) if not kinds or e["kind"] in kinds]

    async def logged(self, kind, count=1):
        """Wait for entries without asking the executor for anything."""

        async def enough():
            return entries if len(entries := await self.log(kind)) >= count else None

        return await eventually(enough, f"{count} {kind} entries in the log of {self.id}")

    async def read(self, path):
        return (await self.api.read_file(self.id, path)).decode()

    async def status(self):
        return (await self.api.show_agent(self.id))["status"]


def assert_each_start_has_one_end(log):
    starts = [entry["index"] for entry in log if entry["kind"] == "start"]
    assert sorted(entry["start"] for entry in log if entry["kind"] == "end") == starts


def _json(args):
    return json.dumps(args).encode()
