"""Checkpoints: a log's name, size and root, as a C2SP signed note (c2sp.org/tlog-checkpoint)."""

import base64
import re
from hashlib import sha256
from typing import NamedTuple

from perdure_contracts import limits
from perdure_ledger.signing import P256, BadKey, Signer, verifier_of

_ED25519, _ECDSA = b"\1", b"\2"
_ID_BYTES = 4
# What precedes the point in the DER of every P-256 public key.
_P256_DER = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d030107034200")
_TEXT = re.compile(r"(.+)\n(0|[1-9][0-9]{0,15})\n([A-Za-z0-9+/]{43}=)\n(?:.+\n)*")
_SIGNATURE = re.compile(r"— ([^\s+]+) ([A-Za-z0-9+/]+=*)")


class Checkpoint(NamedTuple):
    """What a note claims. Believe it only once `is_signed_by` a key that you trust."""

    origin: str
    size: int
    root: bytes
    note: str

    def is_signed_by(self, key: str) -> bool:
        return note_is_signed(self.note, self.origin, key)


def sign(origin: str, size: int, root: bytes, signer: Signer) -> str:
    text = f"{origin}\n{size}\n{_base64(root)}\n"
    signature = _key_id(origin, signer.public_key) + signer.sign(text.encode())
    return f"{text}\n— {origin} {_base64(signature)}\n"


def read_checkpoint(note: str) -> Checkpoint:
    """Raises ValueError if `note` is none."""
    fields = _TEXT.fullmatch(_split(note)[0])
    if not fields:
        raise ValueError("the checkpoint does not start with a log's name, a size and a hash")
    if fields[2] == "0":
        raise ValueError("the checkpoint covers no entry")
    return Checkpoint(fields[1], int(fields[2]), base64.b64decode(fields[3]), note)


def note_is_signed(note: str, name: str, key: str) -> bool:
    """Signatures by other keys, such as a witness's, are passed over."""
    text, signatures = _split(note)
    try:
        verifier, key_id = verifier_of(key), _key_id(name, key)
    except BadKey:
        return False
    own = [data[_ID_BYTES:] for by, data in signatures if (by, data[:_ID_BYTES]) == (name, key_id)]
    return bool(own) and all(verifier.verifies(text.encode(), signature) for signature in own)


def note_key(origin: str, key: str) -> str:
    """`key` as other tools for signed notes take it."""
    return f"{origin}+{_key_id(origin, key).hex()}+{_base64(_typed(key))}"


def read_public_key(text: str) -> str:
    """A key in perdure's form or in that of `note_key`, in perdure's form. Raises BadKey."""
    text = text.strip()
    if "+" not in text:
        return verifier_of(text).public_key
    try:
        name, _, encoded = text.split("+", 2)
        typed = base64.b64decode(encoded, validate=True)
        point = typed.removeprefix(_ECDSA + _P256_DER)
        key = verifier_of(typed[1:].hex() if point == typed else P256 + point.hex()).public_key
        if note_key(name, key) == text:
            return key
    except ValueError:
        pass
    raise BadKey("a signed note's key is written as NAME+ID+BASE64, and its ID must match")


def _split(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    if len(note.encode()) > limits.CHECKPOINT_BYTES:
        raise ValueError(f"the checkpoint is longer than {limits.CHECKPOINT_BYTES:,} bytes")
    if re.search(r"[\x00-\x09\x0b-\x1f]", note):
        raise ValueError("the checkpoint holds a control character")
    text, gap, rest = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in rest.removesuffix("\n").split("\n")]
    if not (gap and rest.endswith("\n") and all(lines)):
        raise ValueError("the checkpoint does not end with an empty line and its signatures")
    return f"{text}\n", [(line[1], base64.b64decode(line[2])) for line in lines if line]


def _typed(key: str) -> bytes:
    if key.startswith(P256):
        from perdure_ledger.p256 import P256Verifier

        return _ECDSA + P256Verifier(key).der()
    return _ED25519 + bytes.fromhex(key)


def _key_id(name: str, key: str) -> bytes:
    typed = _typed(key)
    named = typed[1:] if typed.startswith(_ECDSA) else f"{name}\n".encode() + typed
    return sha256(named).digest()[:_ID_BYTES]


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
