"""The bytes of one entry: what is hashed, what is signed, and its line."""

import base64
from hashlib import sha256
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from perdure_contracts.ledger import Head, SignedEntry
from perdure_ledger import merkle
from perdure_ledger.canonical import canonical, parse
from perdure_ledger.signing import verifier_of

Form = TypeVar("Form", bound=BaseModel)

# No checkpoint starts like this, since an origin has no spaces.
_PURPOSE = b"perdure entry 1\n"


def digest_of(salt: str, canonical_body: bytes) -> str:
    return sha256(bytes.fromhex(salt) + canonical_body).hexdigest()


def has_its_body(entry: SignedEntry) -> bool:
    try:
        return digest_of(entry.salt, canonical(entry.body)) == entry.digest
    except ValueError:
        return False


def head_of(entry: Head) -> Head:
    """`entry` without its salt and body. It must have no source."""
    return Head(**{name: getattr(entry, name) for name in Head.model_fields})


def hash_of(head: Head) -> bytes:
    """The entry's leaf in the tree, and the next entry's `prev`."""
    return merkle.leaf_hash(f"{{{_members(head, head.sig)}}}".encode())


def message_of(head: Head) -> bytes:
    return _PURPOSE + f"{{{_members(head, None)}}}".encode()


def is_signed_by(head: Head, key: str) -> bool:
    return head.sig is not None and is_signature(head.sig, message_of(head), key)


def is_signature(sig: str, message: bytes, key: str) -> bool:
    try:
        signature = base64.b64decode(sig)
        # Base64 has spare bits, in which a signature could be changed and still verify.
        exact = base64.b64encode(signature).decode() == sig
        return exact and verifier_of(key).verifies(message, signature)
    except ValueError:
        return False


def line_of(entry: SignedEntry, canonical_body: bytes | None = None) -> bytes:
    """The whole entry as canonical JSON, with no line end."""
    members = _members(entry, entry.sig, entry.salt).encode()
    return b'{"body":%b,%b}' % (canonical_body or canonical(entry.body), members)


def read_entry(line: str | bytes) -> SignedEntry:
    """Raises ValueError, whose text says what is wrong and holds nothing of the body."""
    return read(SignedEntry, line if isinstance(line, str) else line.decode())


def read(form: type[Form], text: str) -> Form:
    try:
        return form.model_validate(parse(text))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:40] for part in first["loc"])
        raise ValueError(f"{where}: {first['msg']}" if where else "it is no object") from None


def _members(head: Head, sig: str | None, salt: str | None = None) -> str:
    # In canonical order. The contract allows no character in these that would need an escape.
    text = f'"digest":"{head.digest}","index":{head.index}'
    if head.keys:
        text += f',"keys":{canonical(head.keys.model_dump()).decode()}'
    text += f',"log":"{head.log}","prev":"{head.prev}"'
    if salt:
        text += f',"salt":"{salt}"'
    if sig:
        text += f',"sig":"{sig}"'
    if isinstance(head, SignedEntry) and head.source:
        text += f',"source":{{{_members(head.source, head.source.sig)}}}'
    return text
