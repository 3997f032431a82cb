"""Entries about what the workspace's policy said of a call. A replay reads only the End."""

from typing import Literal

from perdure_contracts.entries.base import BaseEntry
from perdure_contracts.payloads import Payload
from perdure_contracts.rules import Ruling, Stage, Terms, Verdict


class Judged(BaseEntry):
    """It is left out where nothing matched, and the rules are those of the verdict before."""

    PAYLOADS = ("args",)

    kind: Literal["verdict"] = "verdict"
    start: int
    stage: Stage = "call"
    verdict: Verdict
    args: Payload | None = None
    """Those that middleware passed on, if it has changed them. The entry is then never left out."""


class Held(BaseEntry):
    """The call goes no further until there is a ruling."""

    PAYLOADS = ("args",)

    kind: Literal["hold"] = "hold"
    start: int
    id: str
    terms: Terms
    args: Payload | None = None
    """Only if middleware has changed them."""


class Ruled(BaseEntry):
    """An approval covers every attempt of the call for the arguments and the rules of its hold."""

    kind: Literal["ruling"] = "ruling"
    start: int
    hold: str
    ruling: Ruling
