"""Deploying an app to the local stack whenever its folder changes."""

import asyncio
import contextlib
from pathlib import Path

import watchfiles

from perdure._api import Api
from perdure.errors import RequestError
from perdure_cli import output
from perdure_cli.app_folder import read_app
from perdure_cli.stack import LocalStack, Status
from perdure_cli.updates import Move, Outcome, failures, is_news
from perdure_contracts.problems import Refusal

_LOOK_UP_MILLISECONDS = 300


def watch(stack: LocalStack, folder: Path) -> None:
    """Until the stack stops."""
    last: bytes | str | None = None
    # The first deployment comes once the watch has begun, so that no save can fall before it.
    for changes in watchfiles.watch(
        folder, rust_timeout=_LOOK_UP_MILLISECONDS, yield_on_timeout=True
    ):
        if stack.status() is None:
            return
        if (changes or last is None) and (saved := _bundle_or_fault(folder)) != last:
            fault = saved if isinstance(saved, str) else asyncio.run(_deploy(stack, saved))
            if fault:
                output.complain(f"{fault}\nNothing was deployed. Save again to retry.")
            # After a refusal even the same files are worth another try: a package may have come.
            last = "" if fault and isinstance(saved, bytes) else saved


def checks_reads(status: Status) -> bool:
    """Whether the executors of a running stack were started with PERDURE_CHECK_READS."""
    supervisor = status.processes[0]  # It passes its own settings on to them.
    with contextlib.suppress(OSError):
        settings = Path(f"/proc/{supervisor.pid}/environ").read_bytes().lower().split(b"\0")
        return not {b"perdure_check_reads=1", b"perdure_check_reads=true"}.isdisjoint(settings)
    return False


def _bundle_or_fault(folder: Path) -> bytes | str:
    try:
        return read_app(folder)
    except (Refusal, OSError) as error:
        return str(error)


async def _deploy(stack: LocalStack, bundle: bytes) -> str | None:
    """Deploy, and move the app's agents. Returns the fault, if nothing could be deployed."""
    # Never to PERDURE_URL, where a save would be a release.
    connection = stack.connection()
    async with Api(connection.url, connection.token) as api:
        try:
            app = await api.deploy(bundle)
        except RequestError as error:
            return error.detail
        output.say(f"Deployed {app['app']} as revision {app['revision']}.")
        try:
            await _move_agents(api, app["app"], Move(app["revision"]))
        except RequestError as error:
            output.complain(f"Its agents could not be listed, and stay as they were. {error}")
    return None


async def _move_agents(api: Api, app: str, move: Move) -> None:
    def tell(outcome: Outcome) -> None:
        if is_news(outcome):
            output.say(move.describe(outcome))

    if outcomes := await move.each(api, app, None, tell):
        output.say(
            f"Agents on this revision: {len(outcomes) - failures(outcomes)} of {len(outcomes)}."
        )
