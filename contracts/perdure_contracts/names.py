"""Agents' ids, and how they map to shards and subjects."""

import difflib
import functools
import ipaddress
import re
import unicodedata
import zlib
from collections.abc import Iterable
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

NATS_ADMIN = "admin"
"""May do everything. It is for backups and operators' tools, and no service logs in with it."""

SHARDS = 256
APP_NAME = rf"^[a-z][a-z0-9_-]{{0,{limits.APP_NAME_CHARS - 1}}}$"

# Controls, surrogates and line breaks. `str.isprintable` would also refuse the joiners that Persian
# and emoji need, and whatever is newer than this Python's Unicode tables.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}


class AgentId(NamedTuple):
    app: str
    type: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.split("/", 2)
        if len(parts) != 3:
            raise Refusal(Code.INVALID, f"{text!r} is not an agent's id. Write app/Type/name.")
        return cls(*parts).checked()

    @classmethod
    def from_subject(cls, subject: str) -> Self:
        return cls(*unquote(subject.rpartition(".")[2]).split("/", 2))

    def checked(self) -> Self:
        if not re.fullmatch(APP_NAME, self.app):
            fault = f"{self.app!r} is not an app's name. Use lower-case letters, digits, - and _."
        elif not is_type_name(self.type):
            fault = f"{self.type!r} is not an agent type. A type is a class name with a capital."
        elif self.name in ("", ".", "..") or not is_printable(self.name):
            fault = f"{self.name!r} cannot name an agent. Use any printable text but '.' and '..'."
        elif len(self.name.encode()) > limits.AGENT_NAME_BYTES:
            fault = f"An agent's name may take {limits.AGENT_NAME_BYTES} bytes. Use a shorter one."
        else:
            return self
        raise Refusal(Code.INVALID, fault)

    @property
    def shard(self) -> int:
        return _place(self)[0]

    @property
    def subject(self) -> str:
        """Where the agent's log is. The escaping can be undone, so no two agents share one."""
        return _place(self)[1]

    def __str__(self) -> str:
        return f"{self.app}/{self.type}/{self.name}"


@functools.lru_cache(maxsize=limits.LOADED_AGENTS)
def _place(agent: AgentId) -> tuple[int, str]:
    shard = zlib.crc32(str(agent).encode()) % SHARDS
    return shard, f"oplog.{shard}.{quote(str(agent)).replace('.', '%2E')}"


def is_type_name(text: str) -> bool:
    return text.isidentifier() and text[0].isupper() and len(text) <= limits.TYPE_NAME_CHARS


def is_loopback(host: str) -> bool:
    """By the name alone, which is not looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_printable(text: str) -> bool:
    return text.isprintable() or not any(unicodedata.category(c) in _UNPRINTABLE for c in text)


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of `known`, or else lists them."""
    by_folded = {name.casefold(): name for name in sorted(known)}
    if nearest := difflib.get_close_matches(wrong.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "There are none."
