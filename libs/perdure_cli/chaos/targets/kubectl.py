"""kubectl, in its current context and one namespace."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from subprocess import DEVNULL, PIPE

from perdure._api import Document
from perdure_cli.chaos.waiting import NotYet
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

    async def run(self, *words: str, given: Document | None = None) -> bytes:
        async with self._start(*words, stdin=PIPE, stderr=PIPE) as process:
            said, complaint = await process.communicate(
                json.dumps(given).encode() if given else b""
            )
        if process.returncode:
            cause = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise KubectlFailed(f"`kubectl {' '.join(words)}` failed: {cause}")
        return said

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
        async with self._start(*words, stdin=DEVNULL, stderr=DEVNULL) as process:
            assert process.stdout
            if not (found := re.search(rb":(\d+) ->", await process.stdout.readline())):
                raise KubectlFailed(f"`kubectl port-forward {goal}` failed")
            # It prints a line for each connection, and stalls if nobody reads them.
            reading = asyncio.create_task(_discard(process.stdout))
            try:
                yield int(found[1]), reading
            finally:
                reading.cancel()

    @contextlib.asynccontextmanager
    async def _start(
        self, *words: str, stdin: int, stderr: int
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        command = ("kubectl", f"--namespace={self.namespace}", *words)
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=stdin, stdout=PIPE, stderr=stderr
            )
        except FileNotFoundError:
            detail = "kubectl is not on PATH. Install it, and point it at the cluster."
            raise Refusal(Code.UNAVAILABLE, detail) from None
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _discard(stream: asyncio.StreamReader) -> None:
    while await stream.readline():
        pass
