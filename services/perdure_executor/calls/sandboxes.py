"""The last link of a call to one of `perdure.sandbox`'s tools.

A worker can start no VM and outlives no call for sure, so the executor keeps the VMs. They are no
part of an agent's state: a replay reads each call's End, and needs none.
"""

import io

from pydantic import BaseModel, ValidationError

from perdure._hosting.trees import Tree
from perdure_contracts.manifest import Authority
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.sandbox import Close, Open, Read, Run
from perdure_executor.calls.context import CallContext
from perdure_gate.cards import Request
from perdure_gate.quoting import quoted
from perdure_sandbox.jail.proxy import allows
from perdure_sandbox.vm import parcel

_ERRORS = {Code.NOT_FOUND: "SandboxGone", Code.UNAVAILABLE: "SandboxUnavailable"}


async def call_sandbox(context: CallContext, authority: Authority, args: str) -> Result:
    sandboxes, owner = context.caller.node.sandboxes, str(context.journal.agent)
    value: BaseModel | None = None
    try:
        match context.call.start.tool:
            case "sandbox_open":
                paths = Open.model_validate_json(args).files
                if denial := _denial(context, authority, paths):
                    return denial
                files = await _files(context, paths)
                value = await sandboxes.open(owner, files, await _hosts(context, authority))
            case "sandbox_run":
                value = await sandboxes.run(owner, Run.model_validate_json(args))
            case "sandbox_read":
                value = await sandboxes.read(owner, Read.model_validate_json(args))
            case _:
                await sandboxes.close(owner, Close.model_validate_json(args))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors())
        return Result.failed("error", "SandboxError", " ".join(faults))
    except Refusal as refusal:
        return Result.failed("error", _ERRORS.get(refusal.code, "SandboxError"), refusal.detail)
    return Result.ok(value.model_dump_json() if value else "null")


def _denial(context: CallContext, authority: Authority, paths: list[str]) -> Result | None:
    parcel.check_names(paths)
    if paths and authority.filesystem_access == "denied":
        fix = "set `filesystemAccess: allowed` on it in perdure.yaml"
        raise Refusal(Code.FORBIDDEN, f"sandbox_open has no access to the agent's files: {fix}.")
    requests = (Request("filesystem", "read", path) for path in paths if path.startswith("/"))
    return next(filter(None, (context.refusal(one, may_have_run=False) for one in requests)), None)


async def _files(context: CallContext, paths: list[str]) -> list[parcel.Given]:
    """Only by their real paths, which are what the rules and the card have judged."""

    def read(tree: Tree) -> list[parcel.Given]:
        sizes = {node.path: node.size for node in tree.nodes() if node.kind == "file"}
        for path in paths:
            if path not in sizes:
                fix = "Give its whole path, such as /workspace/a.csv, and through no link."
                raise Refusal(Code.INVALID, f"{quoted(path)} is none of the agent's files. {fix}")
        parcel.check_sizes([(path, sizes[path]) for path in paths])
        return [
            parcel.Given(file.path, io.BytesIO(file.content), len(file.content), file.executable)
            for file in filter(None, map(tree.read, paths))
        ]

    return await context.caller.with_files(read) if paths else []


async def _hosts(context: CallContext, authority: Authority) -> list[str]:
    """Each `host:port` that the manifest lists, the card permits and the workspace allows."""
    allowed = (await context.caller.node.current_policy()).settings.jail.sandbox_hosts
    listed = ((entry, *entry.rpartition(":")) for entry in authority.network if "*" not in entry)
    return [
        entry
        for entry, host, _, port in listed
        if port.isdigit()
        and allows(allowed, host.strip("[]"), int(port))
        and context.wallet.upper_bound_allows(Request("network", "connect", entry))
    ]
