"""An agent's files, as they are logged and as they are listed."""

from typing import Literal

from pydantic import ConfigDict

from perdure_contracts.base import Contract

NodeKind = Literal["file", "folder", "link"]


class Change(Contract):
    """What one path became."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    path: str
    kind: NodeKind | Literal["deleted"]
    content: bytes = b""
    """A file's bytes, or a link's target."""
    executable: bool = False


class Node(Contract):
    path: str
    kind: NodeKind
    size: int
