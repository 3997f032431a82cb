"""Stored secrets: their handles, their encrypted form, and what executors answer about them."""

import re
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.endpoints import Endpoint, Nothing
from perdure_contracts.problems import Code, Refusal

_NAME = rf"[A-Za-z0-9_][A-Za-z0-9_./-]{{0,{limits.SECRET_NAME_CHARS - 1}}}"

HANDLE = re.compile(r"perdure-secret~((?:[A-Za-z0-9_./-]|%2[Ff])+)~")
"""Finds handles. Of a handle's characters, a URL escapes only the slash."""


def handle_of(name: str) -> str:
    return f"perdure-secret~{name}~"


def checked_secret_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise Refusal(
            Code.INVALID,
            f"{name!r} cannot name a secret. Use up to {limits.SECRET_NAME_CHARS} ASCII letters, "
            "digits, _, -, . and /, and begin with a letter, a digit or _.",
        )
    return name


class SecretName(Contract):
    name: str


class SecretValue(Contract):
    value: str = Field(repr=False)
    hosts: tuple[str, ...] = ()
    """Where a handle may be filled in: `host`, `host:port` or `*.example.com`."""


class SecretChange(SecretName):
    by: str = ""


class NewSecret(SecretChange, SecretValue):
    pass


class SecretView(SecretName):
    version: int
    hosts: tuple[str, ...]
    set_at: datetime


class SecretList(Contract):
    secrets: list[SecretView]


class StoredSecret(SecretName):
    """In the `SECRETS` bucket, under the SHA-256 of its name."""

    format: Literal[1] = 1
    version: int
    hosts: tuple[str, ...] = ()
    set_at: Instant
    """Or when it was deleted."""
    by: str = ""
    sealed: str | None = None
    """In base64: a nonce, then the value under AES-256-GCM.

    A deleted secret has none, and stays so that no version is ever used twice.
    """


class SecretAccess(Contract):
    """What one run of a tool or a middleware may do with secrets."""

    held: tuple[str, ...] = ()
    values: dict[str, str] = Field(default_factory=dict, repr=False)
    withheld: dict[str, str] = Field(default_factory=dict)
    """Those that the manifest lists as revealable and that have no value here, and why."""


SET_SECRET = Endpoint("executors.secrets.set", NewSecret, SecretView, "Encrypt and store a secret.")
LIST_SECRETS = Endpoint("executors.secrets.list", Nothing, SecretList, "List secrets' names.")
DELETE_SECRET = Endpoint("executors.secrets.delete", SecretChange, Nothing, "Delete a secret.")
ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (SET_SECRET, LIST_SECRETS, DELETE_SECRET)
