"""One copy of an agent: its instance, on a machine that is fed its history."""

import asyncio
import contextvars
import json
import os
import random
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from perdure import _state
from perdure._context import running
from perdure._definitions import AgentDefinition, ToolDefinition
from perdure._hosting import aside, memory, results
from perdure._signatures import BadValue
from perdure.errors import PerdureError, ReadOnlyViolation, ToolError
from perdure_contracts import limits
from perdure_contracts.base import Instant
from perdure_contracts.entries import Create, End, Entry, Kept, Remark, Snapshot, Start
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_replay.attempts import BAD_VALUE
from perdure_replay.divergence import calling_line
from perdure_replay.machine import Machine

T = TypeVar("T")


class Files(Protocol):
    """An agent's files, wherever its host keeps them."""

    modified: dict[str, Instant]
    """When the agent last changed each path, by its own clock."""

    @property
    def root(self) -> Path: ...

    def apply(self, changes: str) -> None: ...

    def portable(self, text: str) -> str:
        """`text` with the agent's names in place of real paths, which differ from host to host."""

    def lend(self, tool: str) -> None:
        """A tool is about to work on a copy, so the agent must not write until `take_back`."""

    def take_back(self) -> None: ...

    def undoing(self) -> AbstractContextManager[None]:
        """Whatever the block changes is put back at its end."""


class Unreadable(Exception):
    """The snapshot that a history begins with cannot be restored."""


class HostedAgent:
    def __init__(
        self,
        definition: AgentDefinition,
        base: Create | Snapshot,
        files: Files,
        file_tools: Collection[str],
        *,
        upgrade: bool = False,
    ) -> None:
        """`base` is the first entry of the history, inflated. Feed only those after it."""
        if isinstance(base, Create):
            create, incarnation = base, base.incarnation
        else:
            kept = Kept.model_validate_json(str(base.kept))
            create, incarnation = kept.create, kept.incarnation
            upgrade = upgrade or kept.revision != os.environ.get("PERDURE_REVISION")
        self.definition = definition
        self.agent = AgentId.parse(create.agent)
        """The id that its constructor knows it by."""
        self.born = create.at
        self.machine = Machine(self, incarnation, create.at)
        self.files = files
        self.aside: str | None = None
        """The name of what is running, while that is not part of the history."""
        self.constructing = False
        self._file_tools = file_tools
        self._open_calls = asyncio.Semaphore(limits.OPEN_CALLS)
        self._one_file_call = asyncio.Lock()
        self._instance: object | None = None
        self._saved: object | None = None
        self._context = contextvars.Context()
        self._context.run(running.set, self)
        if isinstance(base, Snapshot):
            self._restore(base, upgrade=upgrade)

    # For its host

    def feed(self, entries: Iterable[Entry]) -> None:
        self._context.run(self.machine.feed, entries)

    def read(self, method: str, args: str, now: Instant, *, deeply: bool) -> Result:
        """Run a read-only method. After a `ReadOnlyViolation`, this copy may be spoilt."""
        what = f"{self.definition.name}.{method}"

        async def look() -> str:
            with self.files.undoing():
                instance = self._construct() if self._instance is None else self._instance
                with aside.unchangeable(instance, what, deeply=deeply):
                    return await self._run(instance, method, args)

        try:
            return Result.ok(self._run_aside(look(), now, what))
        except BaseException as error:  # noqa: BLE001 - it is the caller's answer
            return results.error_result(error)

    def save(self) -> Result:
        """A snapshot's `memory`, or why there can be none."""
        state = version = None
        try:
            if self._instance is not None:
                saving = memory.save(self.definition, self._instance)
                state, version = self._run_aside(saving, self.machine.loop.clock, "@perdure.save")
                if version is None:
                    self._saved = _state.restore(self.definition.cls, state)
        except BaseException as error:  # noqa: BLE001 - it is logged as the reason
            return results.error_result(error)
        seeded = self.machine.loop.entropy.seeded
        saved = memory.Memory(
            state=state,
            own_version=version,
            root=_in_json(self.root) if state and self.files.portable(state) != state else None,
            random=list(seeded.getstate()) if seeded else None,
            modified=self.files.modified,
        )
        return Result.ok(saved.model_dump_json())

    def close(self) -> None:
        self.machine.close()

    # For the machine

    async def invoke(self, method: str, args: str) -> Result:
        self._saved = None
        try:
            # A constructor that raises fails this invocation, and is tried again for the next.
            if self._instance is None:
                self._instance = self._construct()
            return Result.ok(await self._run(self._instance, method, args))
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:  # noqa: BLE001 - it is the invocation's result
            return results.error_result(error)

    def change_files(self, changes: str) -> None:
        self.files.apply(changes)

    def pass_snapshot(self) -> None:
        # A restored set may iterate in another order than its original. So every copy goes on from
        # a restored state, and not only those that recover.
        if self._saved is None and not self.definition.own_format:
            self.save()
        if self._saved is not None:
            self._instance, self._saved = self._saved, None

    # For the agent's code

    @property
    def root(self) -> Path:
        return self.files.root

    def note(self, note: Remark) -> None:
        if not self.aside:
            self.machine.note(note)

    async def call(self, make_start: Callable[[], Start], decode: Callable[[str], T]) -> T:
        """Make a call of any kind. Returns its decoded result, or raises what it came to."""
        if self.aside:
            raise ReadOnlyViolation(f"{self.aside} may not make a call. Use an ordinary method.")
        try:
            start = make_start()
        except BadValue as error:
            raise ToolError(BAD_VALUE, str(error)) from None
        start.args = self.files.portable(str(start.args))
        uses_files = start.via == "tool" and start.tool in self._file_tools
        return results.value_of(
            await (self._call_with_files if uses_files else self._call)(start), decode
        )

    def call_tool(
        self, tool: ToolDefinition, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Coroutine[Any, Any, Any]:
        return self.call(
            lambda: Start(tool=tool.name, args=tool.signature.encode(args, kwargs)),
            tool.signature.decode_result,
        )

    async def _call(self, start: Start) -> End:
        async with self._open_calls:
            return await self.machine.call(start, calling_line())

    async def _call_with_files(self, start: Start) -> End:
        async with self._one_file_call:
            self.files.lend(start.tool)
            try:
                return await self._call(start)
            finally:
                self.files.take_back()

    def _construct(self) -> object:
        self.constructing = True
        try:
            return self.definition.construct(self.agent.name)
        finally:
            self.constructing = False

    def _construct_again(self) -> object:
        with self.files.undoing():
            return self._construct()

    async def _run(self, instance: object, method: str, args: str) -> str:
        definition = self.definition.methods.get(method)
        if definition is None:
            raise PerdureError(f"This revision of {self.definition.name} has no method {method!r}.")
        positional, named = definition.signature.decode(args)
        value = await definition.function(instance, *positional, **named)
        return self.files.portable(definition.signature.encode_result(value))

    def _run_aside(
        self, work: Coroutine[Any, Any, T], now: Instant, what: str, seed: str = ""
    ) -> T:
        seed = seed or os.urandom(16).hex()
        self.aside = what
        try:
            return self._context.copy().run(aside.run_aside, work, self.born, now, what, seed)
        finally:
            self.aside = None

    def _restore(self, snapshot: Snapshot, *, upgrade: bool) -> None:
        self.machine.loop.clock = snapshot.at
        try:
            saved = memory.Memory.model_validate_json(str(snapshot.memory))
            if saved.state is not None:
                if saved.root:
                    saved.state = saved.state.replace(saved.root, _in_json(self.root))
                restoring = memory.restore(
                    self.definition, self._construct_again, saved, upgrade=upgrade
                )
                # What the constructor draws must be the same each time that this is restored.
                seed = f"{self.machine.loop.entropy.seed} {snapshot.at}"
                self._instance = self._run_aside(restoring, snapshot.at, "@perdure.load", seed)
        except BaseException as error:
            failure = results.error_result(error).error
            raise Unreadable(f"{failure.type}: {failure.message}" if failure else "") from error
        self.files.modified = saved.modified
        if saved.random:
            self.machine.loop.entropy.seeded = generator = random.Random(0)
            generator.setstate((saved.random[0], tuple(saved.random[1]), saved.random[2]))


def _in_json(root: Path) -> str:
    """The start of a real path, as it stands in JSON text."""
    return json.dumps(f"{root}/".replace("//", "/"), ensure_ascii=False)[1:-1]
