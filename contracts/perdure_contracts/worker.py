"""What an executor and a worker say to each other, over the worker's one socket.

A message is four bytes of length, big-endian, and then JSON. Each request has an `id`, which its
one reply repeats. Values are always inline: a worker cannot name a blob.
"""

import struct
from typing import Annotated, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import HotContract, Instant
from perdure_contracts.calls import ToolKind
from perdure_contracts.entries import Entry, Output, Remark
from perdure_contracts.manifest import Card
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import Definitions
from perdure_contracts.secrets import SecretAccess
from perdure_contracts.web import HttpRequest

_LENGTH = struct.Struct("!I")

# A fixed hash seed gives sets of strings the same order in every worker, on every node.
INTERPRETER_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
}

OUT_OF_MEMORY = 101
"""The exit status of a worker that has reached its memory limit."""


def take_messages(buffer: bytearray) -> list[bytearray]:
    """Remove the whole messages from the front of `buffer`, and return their bodies."""
    bodies = []
    while len(buffer) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
        if end > limits.WORKER_MESSAGE_BYTES:
            raise ValueError(f"a message of {end} bytes is over the limit")
        if len(buffer) < end:
            break
        bodies.append(buffer[_LENGTH.size : end])
        del buffer[:end]
    return bodies


class Message(HotContract):
    id: int = 0

    def encode(self) -> bytes:
        body = self.__pydantic_serializer__.to_json(self, exclude_none=True)
        return _LENGTH.pack(len(body)) + body


# From the executor


class Setup(Message):
    """The first message: confine yourself, then import the app. The reply is `Done`."""

    kind: Literal["setup"] = "setup"
    role: Literal["agents", "tools"]
    confinement: str
    """A `perdure_sandbox.worker.Confinement`, as JSON."""
    modules: tuple[str, ...]
    env: dict[str, str]
    file_tools: tuple[str, ...] = ()
    """The tools whose calls work on the agent's files."""
    initial_cards: tuple[Card, ...] = ()
    check_reads: bool = False


class Ping(Message):
    kind: Literal["ping"] = "ping"


class Describe(Message):
    """The reply is `Described`, or `Done` with the error."""

    kind: Literal["describe"] = "describe"


class Check(Message):
    """Validate a method's arguments. The reply is `Checked`, or `Done` with the error."""

    kind: Literal["check"] = "check"
    agent_type: str
    method: str
    args: str


class ForSeat(Message):
    seat: int
    """Names one copy of an agent within the worker."""
    agent: str
    cards: tuple[Card, ...] | None = None
    """Those in force, unless they are the manifest's."""


class Feed(ForSeat):
    """The next entries of an agent's history. The reply is `Turn`, or why there is none."""

    kind: Literal["feed"] = "feed"
    entries: list[Entry]
    upgrade: bool = False
    """The snapshot that they begin with was taken by other code."""


class Read(ForSeat):
    """Run a read-only method. The reply is `Done`, `NeedsFiles` or `Hogging`."""

    kind: Literal["read"] = "read"
    method: str
    args: str
    at: Instant


class Save(ForSeat):
    """The reply is `Done`, with a snapshot's `memory` as its result, or `NeedsFiles`."""

    kind: Literal["save"] = "save"


class AskRequest(ForSeat):
    """The HTTP request behind an open Start. The reply is `Requested`."""

    kind: Literal["ask-request"] = "ask-request"
    start: int


class Unload(Message):
    """Forget a copy of an agent. The reply is `Done`."""

    kind: Literal["unload"] = "unload"
    seat: int


class Run(Message):
    """Run a tool, or one middleware in front of it. The reply is `Done`."""

    kind: Literal["run"] = "run"
    agent: str
    tool: str
    tool_kind: ToolKind = "other"
    labels: tuple[str, ...] = ()
    middleware: str | None = None
    args: str
    judged: bool = False
    """Rules have read these arguments, so it is an error if validation would change them."""
    idempotency_key: str
    secrets: SecretAccess | None = None


class Stop(Message):
    """Cancel the `Run` with this id, which still gets its reply."""

    kind: Literal["stop"] = "stop"


# From either side


class Done(Message):
    kind: Literal["done"] = "done"
    result: Result | None = None


# From the worker


class Described(Message):
    kind: Literal["described"] = "described"
    definitions: Definitions


class Checked(Message):
    kind: Literal["checked"] = "checked"
    args: str
    """As the method will get them."""
    plain: dict[str, str] | None = None
    """Each parameter's type, if all are `int`, `str` or `bool` and have no other constraint."""


class Turn(Message):
    """What the agent has done beyond the entries that it was fed."""

    kind: Literal["turn"] = "turn"
    outputs: list[Output]
    wake_at: Instant | None = None
    changed_results: int = 0


class Diverged(Message):
    kind: Literal["diverged"] = "diverged"
    reason: str
    unreadable: bool = False
    """It is the snapshot that the history begins with which cannot be restored."""


class NeedsFiles(Message):
    """The agent reached for its files in a shared worker, and must be replayed in its own."""

    kind: Literal["needs-files"] = "needs-files"


class Hogging(Message):
    """The agent has kept a shared worker from the others for too long, and needs its own."""

    kind: Literal["hogging"] = "hogging"


class Requested(Message):
    kind: Literal["requested"] = "requested"
    request: HttpRequest


class Fetch(Message):
    """A request: a tool's HTTP request carries a secret. The executor replies with `Done`."""

    kind: Literal["fetch"] = "fetch"
    run: int
    request: HttpRequest


class Proceed(Message):
    """A request: middleware passes its call on. The executor replies with `Done`."""

    kind: Literal["proceed"] = "proceed"
    run: int
    args: str


class Noted(Message):
    """Something that the `Run` with this id printed or was denied. It has no reply."""

    kind: Literal["noted"] = "noted"
    note: Annotated[Remark, Field(discriminator="kind")]


ToWorker = Annotated[
    Setup | Ping | Describe | Check | Feed | Read | Save | AskRequest | Unload | Run | Stop | Done,
    Field(discriminator="kind"),
]
FromWorker = Annotated[
    Done | Described | Checked | Turn | Diverged | NeedsFiles | Hogging | Requested
    | Fetch | Proceed | Noted,
    Field(discriminator="kind"),
]  # fmt: skip
