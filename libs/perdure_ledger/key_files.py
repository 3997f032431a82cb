"""Private keys in files that only their owner may read."""

import os
import secrets
import sys
import tempfile
from enum import StrEnum
from pathlib import Path

from perdure_contracts.problems import Code, Refusal
from perdure_ledger.signing import BadKey, Signer, signer_of


class KeyKind(StrEnum):
    FILE = "file"
    TPM = "tpm"


def new_key(kind: KeyKind = KeyKind.FILE) -> str:
    """A new private key, as `signer_of` takes it."""
    if kind == KeyKind.TPM:
        from perdure_ledger import tpm

        return tpm.new_key()
    return secrets.token_hex(32)


def signer_at(path: Path, kind: KeyKind = KeyKind.FILE) -> Signer:
    """The key in `path`. If there is no such file, one is made with a new key of `kind`."""
    if not path.exists():
        write_once(path, f"{new_key(kind)}\n".encode())
    try:
        return signer_of(path.read_text(encoding="utf-8-sig", errors="replace"))
    except BadKey as error:
        detail = f"{path} holds no key: {error}. Restore it from a backup."
        raise Refusal(Code.INVALID, detail) from None


def write_once(path: Path, data: bytes) -> None:
    """Make a file whole and durable, with mode 0600, unless another process made it first."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".draft-") as draft:
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return
    if sys.platform == "win32":
        return  # It cannot open a folder to sync it.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
