"""kubectl in one namespace, from the event loop."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from subprocess import DEVNULL, PIPE

from perdure._api import Document
from perdure_cli.chaos.waiting import NotYet
from perdure_cli.kubernetes.kubectl import kubectl
from perdure_cli.stack.ports import LOOPBACK
from perdure_contracts.problems import Code, Refusal


class KubectlFailed(NotYet):
    """Mostly because a pod has just gone, or is not there yet."""


class Kubectl:
    def __init__(self, namespace: str) -> None:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
            detail = f"{namespace!r} is not a namespace's name. See `kubectl get namespaces`."
            raise Refusal(Code.INVALID, detail)
        self.namespace = namespace

    async def run(self, *words: str, given: Document | None = None) -> str:
        text = json.dumps(given) if given else ""
        try:
            return await asyncio.to_thread(kubectl, self.namespace, *words, stdin=text)
        except Refusal as refusal:
            raise KubectlFailed(refusal.detail) from None

    async def get(self, *words: str) -> Document:
        document: Document = json.loads(await self.run("get", *words, "--output=json"))
        return document

    async def create(self, manifest: Document) -> Document:
        said = await self.run("create", "--filename=-", "--output=json", given=manifest)
        document: Document = json.loads(said)
        return document

    @contextlib.asynccontextmanager
    async def forward(
        self, goal: str, port: int, local_port: int | None = None
    ) -> AsyncIterator[tuple[int, asyncio.Task[None]]]:
        """A port on loopback that leads to a pod's, and a task that ends when it no longer does."""
        words = ("port-forward", f"--address={LOOPBACK}", goal, f"{local_port or ''}:{port}")
        command = ("kubectl", f"--namespace={self.namespace}", *words)
        process = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
        )
        assert process.stdout
        try:
            if not (found := re.search(rb":(\d+) ->", await process.stdout.readline())):
                raise KubectlFailed(f"`kubectl port-forward {goal}` failed")
            # It prints a line for each connection, and stalls if nobody reads them.
            yield int(found[1]), asyncio.create_task(_discard(process.stdout))
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _discard(stream: asyncio.StreamReader) -> None:
    while await stream.readline():
        pass
