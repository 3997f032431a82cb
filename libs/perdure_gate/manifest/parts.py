"""Walks over the parts of a manifest, each with its location in the file."""

from collections.abc import Iterator

from perdure_contracts.manifest import AgentSection, Authority, Manifest
from perdure_gate.cards.grants import lists_of
from perdure_gate.documents import Location


def agents(manifest: Manifest) -> Iterator[tuple[Location, str, AgentSection]]:
    for name, agent in manifest.agents.items():
        yield ("agents", name), name, agent


def authorities(manifest: Manifest) -> Iterator[tuple[Location, Authority]]:
    """The section of every tool and of every middleware."""
    chains: list[tuple[Location, tuple[Authority, ...]]] = [((), manifest.middleware)]
    for at, _, agent in agents(manifest):
        chains.append((at, agent.middleware))
        for name, tool in agent.tools.items():
            yield (*at, "tools", name), tool
            chains.append(((*at, "tools", name), tool.middleware))
    for at, chain in chains:
        for index, middleware in enumerate(chain):
            yield (*at, "middleware", index), middleware


def grants(at: Location, agent: AgentSection) -> Iterator[tuple[Location, str]]:
    for place, texts in lists_of(agent.initial_card) if agent.initial_card else ():
        for index, text in enumerate(texts):
            yield (*at, "initialCard", *place.split("."), index), text
