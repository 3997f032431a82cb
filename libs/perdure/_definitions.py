"""What the decorators note about an agent, a tool or a middleware, and how it is found again."""

import copy
import inspect
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Self

from perdure._signatures import Signature
from perdure.errors import DefinitionError
from perdure_contracts.revisions import AgentType, Definitions, Method, SnapshotPolicy, ToolOptions

CONTAINERS = (list, dict, set, deque, bytearray)

MARK = "__perdure__"
"""The attribute, of a decorated class or function, that holds its definition."""
IN_A_FRAMEWORK = "__perdure_in_a_framework__"
"""The attribute of a function that a framework has already taken as a tool of its own."""


@dataclass(frozen=True)
class ToolDefinition:
    name: str
    function: Callable[..., Any]
    signature: Signature
    options: ToolOptions


@dataclass(frozen=True)
class MiddlewareDefinition:
    name: str
    function: Callable[..., Any]


@dataclass(frozen=True)
class MethodDefinition:
    function: Callable[..., Any]
    signature: Signature
    read_only: bool

    def describe(self) -> Method:
        parameters, returns = self.signature.schemas()
        description = inspect.getdoc(self.function) or ""
        return Method(
            description=description,
            read_only=self.read_only,
            parameters=parameters,
            returns=returns,
        )


@dataclass(frozen=True)
class OwnFormat:
    """An agent's `@perdure.save` and `@perdure.load`."""

    save: Callable[..., Any]
    load: Callable[..., Any]
    version: int


@dataclass(frozen=True)
class AgentDefinition:
    name: str
    cls: type
    takes_name: bool
    methods: dict[str, MethodDefinition]
    ephemeral: bool
    snapshot: SnapshotPolicy | None
    own_format: OwnFormat | None
    containers: dict[str, Any]
    """Lists, dicts and sets in the class's body. Shared, they would leak from agent to agent."""

    def construct(self, name: str) -> object:
        args = (name,) if self.takes_name else ()
        if not self.containers:
            return self.cls(*args)
        instance: Any = self.cls.__new__(self.cls)  # type: ignore[call-overload]
        vars(instance).update(_copied(self.containers))
        instance.__init__(*args)
        return instance

    def describe(self) -> AgentType:
        return AgentType(
            description=inspect.cleandoc(self.cls.__doc__ or ""),
            ephemeral=self.ephemeral,
            snapshot=self.snapshot,
            methods={name: method.describe() for name, method in self.methods.items()},
        )


def _copied(value: Any) -> Any:
    """A copy of the containers, and not of what they hold."""
    if not isinstance(value, CONTAINERS):
        return value
    copied = copy.copy(value)
    if isinstance(copied, dict | list):
        for key in list(copied) if isinstance(copied, dict) else range(len(copied)):
            copied[key] = _copied(copied[key])
    return copied


def agent_definition(cls: type) -> AgentDefinition:
    definition = vars(cls).get(MARK) if isinstance(cls, type) else None
    if not isinstance(definition, AgentDefinition):
        raise DefinitionError(f"{cls!r} is not an agent. Mark its class with @perdure.agent.")
    return definition


@dataclass
class App:
    """The definitions in an app's modules."""

    agents: dict[str, AgentDefinition] = field(default_factory=dict)
    tools: dict[str, ToolDefinition] = field(default_factory=dict)
    middleware: dict[str, MiddlewareDefinition] = field(default_factory=dict)

    @classmethod
    def of(cls, modules: Iterable[ModuleType]) -> Self:
        app = cls()
        tables: dict[type, tuple[str, dict[str, Any]]] = {
            AgentDefinition: ("agent types", app.agents),
            ToolDefinition: ("tools", app.tools),
            MiddlewareDefinition: ("middlewares", app.middleware),
        }
        for module in modules:
            for value in list(vars(module).values()):
                if not (inspect.isclass(value) or inspect.isfunction(value)):
                    continue
                if definition := vars(value).get(MARK):
                    kind, table = tables[type(definition)]
                    if table.setdefault(definition.name, definition) is not definition:
                        raise DefinitionError(
                            f'The app has two {kind} named "{definition.name}", one of them in '
                            f"{module.__name__}. Rename one."
                        )
        return app

    def describe(self) -> Definitions:
        for tool in self.tools.values():
            tool.signature.schemas()  # Faulty annotations should fail the deployment, not a call.
        return Definitions(
            agents={name: agent.describe() for name, agent in self.agents.items()},
            tools={name: tool.options for name, tool in self.tools.items()},
            middleware=list(self.middleware),
        )
