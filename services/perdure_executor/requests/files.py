"""Looking at an agent's files."""

import base64
import posixpath
from collections.abc import Callable
from typing import TypeVar

from perdure._hosting.trees import Tree, UnfitFiles
from perdure_contracts.executor_api import FileContent, FileRequest, Listing
from perdure_contracts.problems import Code, Refusal
from perdure_executor.resident import Resident

T = TypeVar("T")


async def list_files(resident: Resident, request: FileRequest) -> Listing:
    path = _absolute(request.path)
    nodes = await _with_files(resident, Tree.nodes)
    found = [n for n in nodes if n.path == path or n.path.startswith(f"{path.rstrip('/')}/")]
    if not found and path != "/":
        raise _no_such_file(request, path)
    return Listing(nodes=[n for n in found if n.path != path or n.kind != "folder"])


async def read_file(resident: Resident, request: FileRequest) -> FileContent:
    path = _absolute(request.path)
    file = await _with_files(resident, lambda tree: tree.read(path))
    if file is None:
        raise _no_such_file(request, path)
    if file.kind != "file":
        raise Refusal(Code.INVALID, f"{path} is a {file.kind}. See `perdure agent ls`.")
    text = base64.b64encode(file.content).decode()
    return FileContent(content=await resident.node.storage.blobs.payload(text))


async def _with_files(resident: Resident, work: Callable[[Tree], T]) -> T:
    try:
        found = await (await resident.existing()).with_files(work)
    except UnfitFiles as error:
        raise Refusal(Code.TOO_LARGE, str(error)) from None
    await resident.journal.committed()
    return found


def _absolute(path: str) -> str:
    return "/" + posixpath.normpath(posixpath.join("/workspace", path)).lstrip("/")


def _no_such_file(request: FileRequest, path: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"{request.agent} has no {path}. See `perdure agent ls`.")
