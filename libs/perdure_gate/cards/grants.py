"""The grammar of a grant: `class(owner) @ recipient : verb : resource`."""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

from perdure_contracts.manifest import Card
from perdure_contracts.names import APP_NAME, is_printable, is_type_name, suggest
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards.hosts import host_pattern, host_segments
from perdure_gate.cards.paths import path_pattern, path_segments
from perdure_gate.cards.patterns import Pattern, Segments, Wild

FILE_VERBS = ("read", "write", "list", "stat", "delete")
ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
SECRET_NAME = re.compile(r"\w[\w./-]*")
TOOL_NAME = re.compile(r"\w[\w.-]*")

_GRANT = re.compile(r"([^(]*)\(([^)]*)\)\s*@([^:]*):([^:]*):(.*)", re.DOTALL)


class Request(NamedTuple):
    """Something that an agent wants to do. A tool's owner is its name; an agent's is app/Type."""

    kind: str
    verb: str
    resource: str
    owner: str = ""

    def segments(self) -> Segments | None:
        """What the matcher is given, or None if no grant could mean this request."""
        grammar = _CLASSES.get(self.kind)
        if grammar is None or self.verb not in grammar.verbs:
            return None
        target = grammar.segments(self)
        return None if target is None else (self.kind, self.verb, *target)

    def grant(self, app: str) -> str:
        """The text of a grant for this request. A `*` in the request becomes a wildcard."""
        owner = "?agent"
        if self.kind == "tool":
            owner = f"?component/{self.owner}"
        elif self.kind == "agent":
            its_app, _, its_type = self.owner.partition("/")
            owner = f"?component/{its_type}" if its_app == app else self.owner
        return f"{self.kind}({owner}) @ ?agent : {self.verb} : {self.resource}"


class Grant(NamedTuple):
    text: str
    kind: str
    verb: str | Wild
    target: Pattern
    """A path's names; a port and labels; a name; a tool; or an app, a type and a method."""

    @property
    def pattern(self) -> Pattern:
        return (self.kind, self.verb, *self.target)

    @property
    def verbs(self) -> tuple[str, ...]:
        return (self.verb,) if isinstance(self.verb, str) else _CLASSES[self.kind].verbs


class Place(StrEnum):
    """The four lists of a card, by their keys in the manifest."""

    LOWER_POSITIVE = "lowerBound.positive"
    LOWER_NEGATIVE = "lowerBound.negative"
    UPPER_POSITIVE = "upperBound.positive"
    UPPER_NEGATIVE = "upperBound.negative"


def lists_of(card: Card) -> Iterator[tuple[Place, tuple[str, ...]]]:
    yield Place.LOWER_POSITIVE, card.lower_bound.positive
    yield Place.LOWER_NEGATIVE, card.lower_bound.negative
    yield Place.UPPER_POSITIVE, card.upper_bound.positive
    yield Place.UPPER_NEGATIVE, card.upper_bound.negative


def parse_grant(text: str, app: str) -> Grant:
    """The grant as an agent of `app` holds it. One that could never match is refused."""
    if not is_printable(text.strip()):
        raise _invalid("A grant is one line of printable text. Give each its own item in the list.")
    if not (parts := _GRANT.fullmatch(text)):
        raise _invalid(
            'A grant has the form "class(owner) @ recipient : verb : resource", as in '
            '"filesystem(?agent) @ ?agent : read : /workspace/**".'
        )
    kind, owner, recipient, verb, resource = (part.strip() for part in parts.groups())
    if not (grammar := _CLASSES.get(kind)):
        raise _invalid(f'"{kind}" is not a class of grant. {suggest(kind, _CLASSES)}')
    if recipient != "?agent":
        raise _invalid(
            f'"{recipient}" cannot be the recipient. Write "?agent", the card\'s holder.'
        )
    if verb != "*" and verb not in grammar.verbs:
        raise _invalid(
            f'"{verb}" is not a verb of the class {kind}. A grant has one verb, or "*" for all. '
            + suggest(verb, grammar.verbs)
        )
    if not resource:
        raise _invalid('The resource is missing. Write it after the last ":".')
    target = (*grammar.owner(owner, app), *grammar.resource(resource))
    return Grant(text.strip(), kind, Wild.ONE if verb == "*" else verb, target)


def _own_files(owner: str, app: str) -> Pattern:
    if owner != "?agent":
        raise _invalid(f'"{owner}" cannot own files. An agent has only its own: write "?agent".')
    return ()


def _sole_owner(owner: str, app: str) -> Pattern:
    # An agent has one network, one environment and one set of secrets, so these all say the same.
    if owner not in ("?agent", "?component", ""):
        raise _invalid(f'"{owner}" cannot be the owner in this class. Write "?agent".')
    return ()


def _tool_owner(owner: str, app: str) -> Pattern:
    component, _, tool = owner.rpartition("/")
    if component != "?component":
        example = tool if TOOL_NAME.fullmatch(tool) else "*"
        raise _invalid(f'"{owner}" does not name a tool. Write "?component/{example}".')
    return _name(tool, TOOL_NAME.fullmatch, "a tool's name")


def _agent_owner(owner: str, app: str) -> Pattern:
    its_app, slash, its_type = owner.partition("/")
    if not slash or not (its_app == "?component" or re.fullmatch(APP_NAME, its_app)):
        raise _invalid(
            f'"{owner}" does not name an agent type. Write "?component/<Type>", "?component/*" '
            'or "<app>/<Type>".'
        )
    its_app = app if its_app == "?component" else its_app
    return (its_app, *_name(its_type, is_type_name, "an agent type (a class name with a capital)"))


def _whole_tool(resource: str) -> Pattern:
    if resource != "*":
        raise _invalid(
            f'The resource of a tool is "*", not "{resource}". The owner names the tool: '
            '"tool(?component/<tool>)".'
        )
    return ()


def _is_method(name: str) -> bool:
    return name.isidentifier() and not name.startswith("_")


def _name(text: str, is_valid: Callable[[str], object], what: str) -> Pattern:
    if text == "*":
        return (Wild.ONE,)
    if "*" in text or not is_valid(text):
        raise _invalid(f'"{text}" is not {what}. Write one in full, or "*" for all.')
    return (text,)


def _invalid(fault: str) -> Refusal:
    return Refusal(Code.INVALID, fault)


class _Grammar(NamedTuple):
    verbs: tuple[str, ...]
    owner: Callable[[str, str], Pattern]
    resource: Callable[[str], Pattern]
    segments: Callable[[Request], Segments | None]


_CLASSES = {
    "filesystem": _Grammar(
        verbs=FILE_VERBS,
        owner=_own_files,
        resource=path_pattern,
        segments=lambda request: path_segments(request.resource),
    ),
    "network": _Grammar(
        verbs=("connect",),
        owner=_sole_owner,
        resource=host_pattern,
        segments=lambda request: host_segments(request.resource),
    ),
    "env": _Grammar(
        verbs=("read",),
        owner=_sole_owner,
        resource=lambda text: _name(text, ENV_NAME.fullmatch, "a variable's name"),
        segments=lambda request: (request.resource,),
    ),
    "secret": _Grammar(
        verbs=("hold", "reveal"),
        owner=_sole_owner,
        resource=lambda text: _name(text, SECRET_NAME.fullmatch, "a secret's name"),
        segments=lambda request: (request.resource,),
    ),
    "tool": _Grammar(
        verbs=("invoke",),
        owner=_tool_owner,
        resource=_whole_tool,
        segments=lambda request: (request.owner,),
    ),
    "agent": _Grammar(
        verbs=("invoke",),
        owner=_agent_owner,
        resource=lambda text: _name(text, _is_method, "a public method's name"),
        segments=lambda request: (*request.owner.split("/"), request.resource),
    ),
}
