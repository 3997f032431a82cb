"""`@perdure.agent`, its settings, and the marks for its methods."""

import enum
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, TypeVar, overload

from pydantic import ValidationError

from perdure._definitions import CONTAINERS, MARK, AgentDefinition, MethodDefinition, OwnFormat
from perdure._signatures import Signature, accepts
from perdure._tools import seconds
from perdure.errors import DefinitionError
from perdure_contracts import limits
from perdure_contracts.names import is_type_name
from perdure_contracts.revisions import SnapshotPolicy

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

_ROLE = "__perdure_role__"
_VERSION = "__perdure_version__"


class Mode(enum.Enum):
    DURABLE = "durable"
    """It has a log, keeps its state, and survives crashes."""
    EPHEMERAL = "ephemeral"
    """It starts afresh for each invocation, and has no log."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """When to take a snapshot. It shortens recovery, and changes nothing else."""

    DISABLED: ClassVar["Snapshot"]
    DEFAULT: ClassVar["Snapshot"]
    """The platform's choice: whenever the log has grown by about a thousand entries."""

    _policy: dict[str, float] | None

    @classmethod
    def every(cls, invocations: int) -> "Snapshot":
        return cls(_policy={"invocations": invocations})

    @classmethod
    def periodic(cls, interval: timedelta) -> "Snapshot":
        """At most once in each interval, and only if an invocation has finished since the last."""
        return cls(_policy={"seconds": seconds(interval)})


Snapshot.DISABLED = Snapshot(_policy=None)
Snapshot.DEFAULT = Snapshot(_policy={"entries": limits.SNAPSHOT_ENTRIES})


def read_only(method: Function) -> Function:
    """Mark a method that only looks. It logs nothing, and answers while an invocation waits."""
    return _mark(method, "read_only")


@overload
def save(method: Function, /) -> Function: ...
@overload
def save(*, version: int = ...) -> Callable[[Function], Function]: ...
def save(method: Any = None, /, *, version: int = 1) -> Any:
    """Mark `(self) -> bytes` as the agent's own snapshot format, whose number is `version`."""
    if method is None:
        return functools.partial(save, version=version)
    setattr(_mark(method, "save"), _VERSION, version)
    return method


def load(method: Function) -> Function:
    """Mark `(self, data: bytes, version: int)`, which reads what `save` wrote, after `__init__`."""
    return _mark(method, "load")


def _mark(method: Function, role: str) -> Function:
    is_function = inspect.isfunction(method)
    if not is_function or _ROLE in vars(method):
        raise DefinitionError(
            f"@perdure.{role} goes on a method with no other mark, not {method!r}."
        )
    setattr(method, _ROLE, role)
    return method


@overload
def agent(cls: type[T], /) -> type[T]: ...
@overload
def agent(*, mode: Mode = ..., snapshot: Snapshot = ...) -> Callable[[type[T]], type[T]]: ...
def agent(
    cls: type | None = None,
    /,
    *,
    mode: Mode = Mode.DURABLE,
    snapshot: Snapshot = Snapshot.DISABLED,
) -> Any:
    """Make a class into an agent type. Its public `async def` methods can be invoked.

    `__init__` takes the agent's name, or nothing. An agent runs one invocation at a time, and its
    attributes last for as long as its log does.
    """
    if cls is None:
        return functools.partial(agent, mode=mode, snapshot=snapshot)
    if not inspect.isclass(cls) or not is_type_name(cls.__name__):
        raise DefinitionError(f"@perdure.agent goes on a class with a capital letter, not {cls!r}.")
    name = cls.__name__
    if not isinstance(mode, Mode) or not isinstance(snapshot, Snapshot):
        raise DefinitionError(f"{name} needs a perdure.Mode as its mode, and a perdure.Snapshot.")
    members = _members(cls)
    # Python's own constructor takes nothing, and its signature is slow to read.
    is_plain = type(cls) is type and not members.keys() & {"__init__", "__new__"}
    takes_name = not is_plain and accepts(cls, 1)
    if not (is_plain or takes_name or accepts(cls, 0)):
        raise DefinitionError(
            f"{name}.__init__ may take the agent's name and nothing else. "
            "Pass other values to a method."
        )
    functions = {key: each for key, each in members.items() if inspect.isfunction(each)}
    definition = AgentDefinition(
        name=name,
        cls=cls,
        takes_name=takes_name,
        methods=_methods(name, functions),
        ephemeral=mode is Mode.EPHEMERAL,
        snapshot=_policy(name, snapshot),
        own_format=_own_format(name, functions),
        containers=_containers(cls, members),
    )
    if definition.ephemeral:
        _check_ephemeral(definition)
    setattr(cls, MARK, definition)
    return cls


def _members(cls: type) -> dict[str, Any]:
    """By name, as they are written in the class and its bases, without `object`'s."""
    found = {name: each for base in cls.__mro__[-2::-1] for name, each in vars(base).items()}
    return {name: found[name] for name in sorted(found)}


def _methods(owner: str, functions: dict[str, Any]) -> dict[str, MethodDefinition]:
    methods = {}
    for name, function in functions.items():
        role = vars(function).get(_ROLE)
        if MARK in vars(function):
            raise DefinitionError(
                f"{owner}.{name} is a tool or a middleware, which runs apart from the "
                "agent and has no `self`. Move it out of the class."
            )
        can_be_invoked = inspect.iscoroutinefunction(function) and not name.startswith("_")
        if role == "read_only" and not can_be_invoked:
            raise DefinitionError(f"{owner}.{name} is read-only, so it must be a public async def.")
        if can_be_invoked and role not in ("save", "load"):
            signature = Signature(function, f"{owner}.{name}", is_method=True)
            methods[name] = MethodDefinition(function, signature, read_only=role == "read_only")
    if not methods:
        raise DefinitionError(f"{owner} has nothing to invoke. Give it a public async def.")
    return methods


def _containers(cls: type, members: dict[str, Any]) -> dict[str, Any]:
    """Those that are not plainly meant to be shared: a `ClassVar`, or a NAME in capitals."""
    hints = {
        k: str(v) for base in cls.__mro__[::-1] for k, v in inspect.get_annotations(base).items()
    }
    return {
        name: value
        for name, value in members.items()
        if isinstance(value, CONTAINERS)
        and not (name.startswith("__") or name.isupper() or "ClassVar" in hints.get(name, ""))
        and cls.__dictoffset__
    }


def _policy(owner: str, snapshot: Snapshot) -> SnapshotPolicy | None:
    try:
        return None if snapshot._policy is None else SnapshotPolicy.model_validate(snapshot._policy)
    except ValidationError as error:
        fault = error.errors()[0]
        raise DefinitionError(f"{owner}'s snapshots: {fault['loc'][0]}: {fault['msg']}.") from None


def _own_format(owner: str, functions: dict[str, Any]) -> OwnFormat | None:
    saves, loads = (
        [function for function in functions.values() if vars(function).get(_ROLE) == role]
        for role in ("save", "load")
    )
    if not saves and not loads:
        return None
    if len(saves) != 1 or len(loads) != 1 or not accepts(saves[0], 1) or not accepts(loads[0], 3):
        raise DefinitionError(
            f"For a snapshot format of its own, {owner} needs one @perdure.save method, "
            "(self) -> bytes, and one @perdure.load method, (self, data: bytes, version: int)."
        )
    return OwnFormat(saves[0], loads[0], getattr(saves[0], _VERSION))


def _check_ephemeral(definition: AgentDefinition) -> None:
    said = f"{definition.name} is ephemeral, so it has no state"
    if definition.snapshot or definition.own_format:
        raise DefinitionError(f"{said} to snapshot. Drop the snapshots, or make it durable.")
    for name, method in definition.methods.items():
        if method.read_only:
            raise DefinitionError(f"{said} for {name} to read. Drop @perdure.read_only.")
