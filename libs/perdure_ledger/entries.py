"""The bytes of one entry: what is hashed, what is signed, and its line."""

import base64
from hashlib import sha256
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from perdure_contracts.ledger import Head, KeyChange, SignedEntry
from perdure_ledger import merkle
from perdure_ledger.canonical import canonical, parse
from perdure_ledger.signing import verifier_of

Form = TypeVar("Form", bound=BaseModel)

# No checkpoint starts like this, since an origin has no spaces.
_PURPOSE = b"perdure entry 1\n"


class Outline(NamedTuple):
    """The members of a head that are known before the entries ahead of it are sealed.

    They are canonical JSON, parted where `prev`, `salt` and `sig` belong. The contract allows no
    character in any of them that would need an escape.
    """

    front: str
    back: str

    def promise(self) -> str:
        """The `next` of the entry before. Leaves and nodes of the tree begin with 0 and 1."""
        return sha256(f"\2{{{self.front}{self.back}}}".encode()).hexdigest()

    def message(self, prev: str) -> bytes:
        return _PURPOSE + self.head(prev, None).encode()

    def leaf(self, prev: str, sig: str | None) -> bytes:
        return merkle.leaf_hash(self.head(prev, sig).encode())

    def head(self, prev: str, sig: str | None) -> str:
        signed = f',"sig":"{sig}"' if sig else ""
        return f'{{{self.front},"prev":"{prev}"{signed}{self.back}}}'

    def line(self, prev: str, sig: str | None, salt: str, canonical_body: bytes) -> bytes:
        signed = f',"sig":"{sig}"' if sig else ""
        members = f'{self.front},"prev":"{prev}","salt":"{salt}"{signed}{self.back}'
        return b'{"body":%b,%b}' % (canonical_body, members.encode())


def outline(
    place: tuple[str, int], digest: str, keys: KeyChange | None, ahead: str | None, of: Head | None
) -> Outline:
    """`place` is the log and the index, `ahead` the `next`, and `of` the source."""
    changed = f',"keys":{canonical(keys.model_dump()).decode()}' if keys else ""
    promised = f',"next":"{ahead}"' if ahead else ""
    return Outline(
        f'"digest":"{digest}","index":{place[1]}{changed},"log":"{place[0]}"{promised}',
        f',"source":{outline_of(of).head(of.prev, of.sig)}' if of else "",
    )


def outline_of(head: Head) -> Outline:
    source = head.source if type(head) is SignedEntry else None
    return outline((head.log, head.index), head.digest, head.keys, head.next, source)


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
    return outline_of(head).leaf(head.prev, head.sig)


def message_of(head: Head) -> bytes:
    return outline_of(head).message(head.prev)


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


def line_of(entry: SignedEntry) -> bytes:
    """The whole entry as canonical JSON, with no line end."""
    return outline_of(entry).line(entry.prev, entry.sig, entry.salt, canonical(entry.body))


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
