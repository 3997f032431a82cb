"""perdure.yaml: an app's modules, and all the authority that its code has."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from perdure_contracts.calls import ToolKind
from perdure_contracts.names import APP_NAME

MANIFEST_FILE = "perdure.yaml"


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        defer_build=True,
        extra="forbid",
        frozen=True,
        serialize_by_alias=True,
    )


class Bound(Section):
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()


class Card(Section):
    lower_bound: Bound = Bound()
    upper_bound: Bound = Bound()


class Authority(Section):
    """What the code of one tool or one middleware may do."""

    filesystem_access: Literal["allowed", "denied"] = "denied"
    network: tuple[str, ...] = ()
    secret_keys_readable: tuple[str, ...] = ()
    secret_keys_revealable: tuple[str, ...] = ()


class MiddlewareSection(Authority):
    name: str


class ToolSection(Authority):
    kind: ToolKind = "other"
    middleware: tuple[MiddlewareSection, ...] = ()


class FileSection(Section):
    path: str
    source: str
    permissions: Literal["read-only", "read-write"] = "read-only"


class AgentSection(Section):
    files: tuple[FileSection, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    middleware: tuple[MiddlewareSection, ...] = ()
    tools: dict[str, ToolSection] = Field(default_factory=dict)
    initial_card: Card | None = None


class Manifest(Section):
    version: Literal[1] = 1
    app: str = Field(pattern=APP_NAME)
    modules: tuple[str, ...] = Field(min_length=1)
    middleware: tuple[MiddlewareSection, ...] = ()
    agents: dict[str, AgentSection] = Field(default_factory=dict)

    def agent(self, agent_type: str) -> AgentSection:
        return self.agents.get(agent_type) or AgentSection()

    def tool(self, agent_type: str, tool: str) -> ToolSection:
        return self.agent(agent_type).tools.get(tool) or ToolSection()

    def chain(self, agent_type: str, tool: str) -> tuple[MiddlewareSection, ...]:
        """The middleware that a call to the tool passes through, outermost first."""
        for_all = self.middleware + self.agent(agent_type).middleware
        return for_all + self.tool(agent_type, tool).middleware
