"""What the redaction service answers: where names are, and how like an injection a text is."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.endpoints import Endpoint, Nothing

NameKind = Literal["name", "address", "place"]


class Name(NamedTuple):
    """Counted in Unicode code points. `end` is the first that is not part of it."""

    start: int
    end: int
    kind: NameKind


class Text(Contract):
    text: str = Field(max_length=limits.MODEL_TEXT_CHARS)


class Budgeted(Contract):
    seconds: float = Field(gt=0, le=limits.MODEL_SECONDS)
    """The answer comes within this time, with what was done by then."""


class FindNames(Budgeted):
    texts: list[str] = Field(max_length=limits.MODEL_TEXTS)


class NamesFound(Contract):
    names: list[list[Name] | None]
    """For each text, in order. Nothing for one that was not read to its end."""
    late: bool = False
    """Whether the time ran out. A text that was too long for it was not even begun."""


class Names(Contract):
    names: list[Name]
    """In order, and none overlaps another."""


class ScoreText(Budgeted):
    text: str


class Score(Contract):
    score: float = 0.0
    """From 0 to 1: the highest of any window that was read."""
    coverage: float = 0.0
    """The share of the text's characters that was read. It is 1 only if all were."""


class ModelState(Contract):
    state: Literal["absent", "off", "loading", "ready", "failed"]
    """`absent` is the gateway's word for a service that does not answer."""
    model: str = ""
    """Its name on the hub, or its folder."""
    detail: str = ""
    """If it will not become ready by itself: why, and the fix."""

    def sentence(self, job: str) -> str:
        named = f", {self.model}," if self.state not in ("absent", "off") else ""
        verb = "has" if self.state == "failed" else "is"
        return f"The {job} model{named} {verb} {self.state}. {self.detail}".rstrip()


class Models(Contract):
    names: ModelState
    injection: ModelState


def sendable(text: str) -> str:
    """JSON cannot carry a lone surrogate. One character takes its place, so offsets hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


FIND_NAMES = Endpoint("models.names", FindNames, NamesFound, "Find names and addresses in texts.")
SCORE = Endpoint("models.injection", ScoreText, Score, "Score a text for prompt injection.")
SHOW_MODELS = Endpoint("models.show", Nothing, Models, "Say which models are loaded.")

ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (FIND_NAMES, SCORE, SHOW_MODELS)
