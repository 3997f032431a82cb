"""Answers the requests that are about one agent."""

import base64
import hashlib
import json
import posixpath
from collections.abc import Callable
from typing import TypeVar

from perdure._hosting.trees import Tree, UnfitFiles
from perdure_bus.blobs import Blobs
from perdure_contracts.endpoints import Nothing
from perdure_contracts.executor_api import (
    AgentRequest,
    AwaitRequest,
    FileContent,
    FileRequest,
    InvokeRequest,
    Listing,
    Progress,
)
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_executor.residents import Residents

T = TypeVar("T")


class Requests:
    def __init__(self, residents: Residents, blobs: Blobs) -> None:
        self._residents = residents
        self._blobs = blobs

    async def invoke(self, request: InvokeRequest) -> Progress:
        args = await self._blobs.text(request.args)
        digest = _digest(request.method, args)
        async with self._residents.visit(AgentId.parse(request.agent)) as resident:
            await resident.admit(request.key, request.method, args, digest, request.caller)
            return Progress(finished=await resident.outcome(request.key, request.wait))

    async def await_(self, request: AwaitRequest) -> Progress:
        async with self._residents.visit(AgentId.parse(request.agent)) as resident:
            return Progress(finished=await resident.outcome(request.key, request.wait))

    async def resume(self, request: AgentRequest) -> Nothing:
        async with self._residents.visit(AgentId.parse(request.agent)) as resident:
            await resident.resume()
        return Nothing()

    async def list_files(self, request: FileRequest) -> Listing:
        path = _absolute(request.path)
        nodes = await self._with_files(request, Tree.nodes)
        found = [n for n in nodes if n.path == path or n.path.startswith(f"{path.rstrip('/')}/")]
        if not found and path != "/":
            raise _no_such_file(request, path)
        return Listing(nodes=[n for n in found if n.path != path or n.kind != "folder"])

    async def read_file(self, request: FileRequest) -> FileContent:
        path = _absolute(request.path)
        file = await self._with_files(request, lambda tree: tree.read(path))
        if file is None:
            raise _no_such_file(request, path)
        if file.kind != "file":
            raise Refusal(Code.INVALID, f"{path} is a {file.kind}. See `perdure agent ls`.")
        return FileContent(
            content=await self._blobs.payload(base64.b64encode(file.content).decode())
        )

    async def _with_files(self, request: FileRequest, work: Callable[[Tree], T]) -> T:
        async with self._residents.visit(AgentId.parse(request.agent)) as resident:
            try:
                found = await (await resident.driver()).with_files(work)
            except UnfitFiles as error:
                raise Refusal(Code.TOO_LARGE, str(error)) from None
            await resident.journal.committed()
            return found


def _digest(method: str, args: str) -> str:
    """The same for requests that differ only in spacing and in the order of keys."""
    try:
        canonical = json.dumps(json.loads(args), sort_keys=True)
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.MALFORMED, f"The arguments cannot be read as JSON: {error}") from None
    return hashlib.sha256(f"{method} {canonical}".encode()).hexdigest()[:32]


def _absolute(path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join("/workspace", path)).lstrip("/")


def _no_such_file(request: FileRequest, path: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"{request.agent} has no {path}. See `perdure agent ls`.")
