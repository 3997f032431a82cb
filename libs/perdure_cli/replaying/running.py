"""Feeds a history to a copy of its agent. No tool runs: every result comes from the log."""

import bdb
import contextlib
import contextvars
import pdb
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType

from perdure._definitions import App
from perdure._hosting import printing, results, web
from perdure._hosting.agents import Unreadable
from perdure._hosting.deployment import Deployment
from perdure._hosting.loading import load_app
from perdure._hosting.local import LocalAgent, surroundings_of
from perdure_cli import output
from perdure_cli.app_folder import load_manifest_in
from perdure_cli.replaying import bodies
from perdure_cli.replaying.fetching import History
from perdure_cli.replaying.frames import waiting_at
from perdure_contracts.entries import Command, Denial, Finish, Log, Remark
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_gate import bundles
from perdure_replay import transitions
from perdure_replay.divergence import Diverged, describe, differ_in_body
from perdure_replay.state import AgentState


class _Replayed(LocalAgent):
    quiet = False
    quit = False
    """Set when the debugger is told to."""
    raised: TracebackType | None = None
    """Where the newest invocation raised, if it did."""

    def note(self, note: Remark) -> None:
        if self.quiet or self.aside:
            return
        if isinstance(note, Log):
            show = output.say if note.stream == "stdout" else output.complain
            contextvars.Context().run(show, note.text)
        elif isinstance(note, Denial):
            contextvars.Context().run(output.complain, f"[denied] {note.verb} {note.resource}")

    async def _run(self, instance: object, method: str, args: str) -> str:
        self.raised = None
        try:
            return await super()._run(instance, method, args)
        except bdb.BdbQuit:
            self.quit = True
            raise
        except Exception as error:
            self.raised = error.__traceback__
            raise


def run(history: History, code: Path | None, *, post_mortem: bool) -> bool:
    """Whether the code does what the history says."""
    printing.redirect_output()
    with _copy(history, code) as agent:
        try:
            return _feed(agent, history)
        except Diverged as divergence:
            output.complain(str(divergence))
            if code and differ_in_body(divergence.logged, divergence.issued):
                _show_bodies(history, code.resolve(), divergence)
            if post_mortem:
                _debug(agent, divergence)
            return False


@contextlib.contextmanager
def _copy(history: History, code: Path | None) -> Iterator[_Replayed]:
    state = AgentState()
    for entry in (history.base, *history.entries):
        transitions.apply(state, entry)
    with tempfile.TemporaryDirectory(prefix="perdure-", ignore_cleanup_errors=True) as scratch:
        deployment = _deployment(history, code, Path(scratch).resolve())
        app = _import(deployment, AgentId.parse(state.agent))
        try:
            agent = _Replayed(deployment, app, history.base, state.ever_held)
        except Unreadable as error:
            raise Refusal(Code.INVALID, f"Its snapshot cannot be restored. {error}") from None
        try:
            yield agent
        finally:
            agent.quiet = True  # Its `finally` blocks are about to run, as they never did.
            agent.close()


def _show_bodies(history: History, code: Path, divergence: Diverged) -> None:
    """The log has only the body's digest, so the deployed code builds it again."""
    through = next(n for n, entry in enumerate(history.entries) if entry is divergence.logged)
    try:
        with _modules_set_aside(code), _copy(history, None) as deployed:
            deployed.quiet = True
            deployed.feed(history.entries[: through + 1])
            sent = web.request_of(deployed, divergence.index)
    except (Diverged, Refusal):
        sent = None
    if sent and (issued := web.request_behind(divergence.issued)):
        output.complain(bodies.difference(sent.body, issued.body))
    else:
        output.complain("The deployed code does not build the logged body here either.")


@contextlib.contextmanager
def _modules_set_aside(code: Path) -> Iterator[None]:
    """So that another revision's can be imported under the same names."""
    own = {
        name: module
        for name, module in sys.modules.items()
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(
            f"{code}/{name.partition('.')[0]}"
        )
    }
    path = sys.path[:]
    for name in own:
        del sys.modules[name]
    try:
        yield
    finally:
        sys.path[:] = path
        sys.modules.update(own)


def _deployment(history: History, code: Path | None, scratch: Path) -> Deployment:
    revision = history.revision
    if code is not None:
        return Deployment(revision.id, load_manifest_in(code).manifest, code.resolve(), scratch)
    deployment = Deployment(revision.id, revision.manifest, scratch / "code", scratch)
    deployment.write(bundles.unpack(history.bundle))
    return deployment


def _import(deployment: Deployment, agent: AgentId) -> App:
    try:
        with surroundings_of(deployment, agent, None).entered():
            app = load_app(deployment.folder, deployment.manifest.modules)
        deployment.definitions = app.describe()
    except Exception as error:  # noqa: BLE001 - it is the app's, and is shown with its traceback
        detail = f"The app cannot be imported.\n{results.failure(error).traceback.rstrip()}"
        raise Refusal(Code.INVALID, detail) from None
    if agent.type not in app.agents:
        raise Refusal(Code.NOT_FOUND, f"{deployment.folder} has no agent type {agent.type}.")
    return app


def _feed(agent: _Replayed, history: History) -> bool:
    machine = agent.machine
    for entry in history.entries:
        changed = machine.changed_results
        agent.feed([entry])
        if agent.quit:
            return False
        if machine.changed_results > changed:
            output.complain(f"The result at entry {entry.index} is not the one that was logged.")
    finished = sum(isinstance(entry, Finish) for entry in history.entries)
    output.complain(
        f"The code agrees with the log: {len(history.entries) + 1} entries, "
        f"{finished} finished invocation{'s' * (finished != 1)}."
    )
    for issued in machine.outputs:
        if isinstance(issued, Command):
            output.complain(f"Past the end of the log, it {describe(issued)}.")
    return True


def _debug(agent: _Replayed, divergence: Diverged) -> None:
    if traceback := waiting_at(agent.machine.loop, divergence.source) or agent.raised:
        pdb.post_mortem(traceback)
    else:
        output.complain("The method has returned, so it has no frame. `self` is the agent.")
        pdb.run("self", {"self": agent._instance})
