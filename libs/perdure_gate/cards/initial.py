"""The cards that an agent is born with."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from pathlib import PurePosixPath

from perdure_contracts.manifest import AgentSection, Card, FileSection, Manifest
from perdure_contracts.names import is_printable
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards.grants import Request
from perdure_gate.cards.paths import path_pattern, path_segments

BUILT_IN_ENV = ("PERDURE_AGENT_ID", "PERDURE_AGENT_TYPE", "PERDURE_APP", "PERDURE_REVISION")

_BASELINE = (
    "filesystem(?agent) @ ?agent : * : /workspace/**",
    "agent(?component/*) @ ?agent : invoke : *",
    *(f"env(?agent) @ ?agent : read : {name}" for name in BUILT_IN_ENV),
)
_NO_WRITE = "filesystem(?agent) @ ?agent : write : "
_VERBS = {"read-only": ("read", "stat"), "read-write": ("*",)}


class Origin(Enum):
    """Where a card came from, and so where to change it."""

    WRITTEN = auto()
    DEFAULT = auto()
    READ_ONLY_FILES = auto()
    OTHER = auto()


def initial_cards(manifest: Manifest, agent_type: str) -> tuple[Card, ...]:
    """The `initialCard` or else the default ones, then a bound that guards the read-only files."""
    agent = manifest.agent(agent_type)
    for file in agent.files:
        check_file_path(file.path)
    if agent.initial_card is None:
        lists = (_texts(_listed(agent), manifest.app), _BASELINE)
        cards = [Card.model_validate({"lowerBound": {"positive": grants}}) for grants in lists]
    else:
        cards = [agent.initial_card]
    if guarded := _texts(_guarded(agent.files), manifest.app):
        cards.append(Card.model_validate({"upperBound": {"negative": guarded}}))
    return tuple(cards)


def origins(cards: Sequence[Card], initial: Sequence[Card]) -> list[Origin]:
    """Read back what `initial_cards` did. Cards travel as plain data, so their order tells."""
    is_default = len(initial) > 1 and initial[1].lower_bound.positive == _BASELINE
    found = [Origin.DEFAULT, Origin.DEFAULT] if is_default else [Origin.WRITTEN]
    if len(initial) > len(found) and _is_guard(initial[len(found)]):
        found.append(Origin.READ_ONLY_FILES)
    unclaimed = dict(zip(initial, found, strict=False))
    return [unclaimed.pop(card, Origin.OTHER) for card in cards]


def _is_guard(card: Card) -> bool:
    """Whether it is just the bound that `initial_cards` would make for some read-only files."""
    paths = (
        text.removeprefix(_NO_WRITE).removesuffix("/**")
        for text in card.upper_bound.negative
        if text.startswith(_NO_WRITE)
    )
    guarded = _texts(_guarded([FileSection(path=path, source="") for path in paths]), app="")
    return bool(guarded) and card == Card.model_validate({"upperBound": {"negative": guarded}})


def check_file_path(path: str) -> None:
    """Refuse a path that would not mean exactly itself in a grant."""
    names = path_segments(path)
    if not is_printable(path) or path != path.strip():
        fault = f"{path!r} has a control character, or a space at one end. Take it out."
    elif "*" in path:
        fault = (
            f'"{path}" holds "*", which a card would read as a wildcard. List each file by name.'
        )
    elif names is None:
        fault = f'"{path}" is not an absolute path. Write one such as "/workspace/{path}".'
    elif not names or path.endswith("/"):
        fault = f'"{path}" is a folder. Add the name of the file.'
    else:
        path_pattern(path)
        return
    raise Refusal(Code.INVALID, fault)


def _listed(agent: AgentSection) -> Iterator[Request]:
    yield from (Request("tool", "invoke", "*", tool) for tool in agent.tools)
    yield from (Request("env", "read", name) for name in agent.env)
    for file in agent.files:
        yield from (Request("filesystem", verb, file.path) for verb in _VERBS[file.permissions])
        for folder in PurePosixPath(file.path).parents:
            yield from (Request("filesystem", verb, str(folder)) for verb in ("stat", "list"))


def _guarded(files: Iterable[FileSection]) -> Iterator[Request]:
    for file in files:
        if file.permissions == "read-only":
            # With `/**`, which also matches the file itself, its reach is a plain NONE.
            yield from (Request("filesystem", v, f"{file.path}/**") for v in ("write", "delete"))
            # To rename a folder above the file would take the file away.
            for folder in PurePosixPath(file.path).parents[:-1]:
                yield Request("filesystem", "delete", str(folder))


def _texts(requests: Iterable[Request], app: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(request.grant(app) for request in requests))
