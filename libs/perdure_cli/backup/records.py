"""Writing and reading a backup's records. A record is handed on only once its checksum holds."""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from pydantic import ValidationError

from perdure_contracts import limits
from perdure_contracts.backups import BACKUP_VERSION, SIGNATURE, Cut, Header, Kind, Message, Stream
from perdure_contracts.problems import Code, Refusal

Record = Header | Stream | bytes | Message | Cut

_BEFORE_CONTENT = struct.Struct(">BI")
_KINDS = {
    Header: Kind.HEADER,
    Stream: Kind.STREAM,
    bytes: Kind.CHUNK,
    Message: Kind.MESSAGE,
    Cut: Kind.CUT,
}
_MODELS: dict[int, type[Header | Stream | Message | Cut]] = {
    Kind.HEADER: Header,
    Kind.STREAM: Stream,
    Kind.MESSAGE: Message,
    Kind.CUT: Cut,
}
_LONGEST_FIRST_LINE = 32


class BadFile(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__(Code.INVALID, detail)


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self.size = 0
        self._file = file
        self._checksum = hashlib.sha256()

    def write(self, *records: Record) -> None:
        if not self.size:
            self._put(b"%s%d\n" % (SIGNATURE, BACKUP_VERSION))
        for record in records:
            content = record if isinstance(record, bytes) else record.model_dump_json().encode()
            self._put(_BEFORE_CONTENT.pack(_KINDS[type(record)], len(content)) + content)
            self._put(self._checksum.digest())

    def _put(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._checksum.update(data)
        self.size += len(data)


class Reader:
    """Reads the header at once. Iterating gives the other records, the last of which is the cut."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file = file
        self._name = name
        first_line = file.readline(_LONGEST_FIRST_LINE)
        self._check_signature(first_line)
        self._checksum = hashlib.sha256(first_line)
        self.size = len(first_line)
        """How much has been read."""
        if not isinstance(header := self._record(), Header):
            raise self._damaged()
        self.header = header

    def __iter__(self) -> Iterator[Record]:
        streams: set[str] = set()
        previous: Record = self.header
        while True:
            match record := self._record():
                case Stream() if record.name not in streams:
                    streams.add(record.name)
                case bytes() if isinstance(previous, Stream | bytes):
                    pass
                case Message() if record.stream in streams:
                    pass
                case Cut() if record.ends.keys() == streams and not self._file.read(1):
                    yield record
                    return
                case _:
                    raise self._damaged()
            yield (previous := record)

    def _check_signature(self, line: bytes) -> None:
        if not (signed := re.fullmatch(SIGNATURE + rb"([1-9]\d*)\n", line)):
            what = "not a perdure backup" if line else "empty"
            raise BadFile(f"{self._name} is {what}. Give a file that `perdure backup` wrote.")
        if (version := int(signed[1])) > BACKUP_VERSION:
            raise BadFile(
                f"{self._name} is a backup of format {version}, and this release reads up to "
                f"{BACKUP_VERSION}. Upgrade perdure."
            )

    def _record(self) -> Record:
        kind, size = _BEFORE_CONTENT.unpack(self._take(_BEFORE_CONTENT.size))
        if size > limits.BACKUP_RECORD_BYTES:
            raise self._damaged()
        content = self._take(size)
        expected = self._checksum.digest()
        if self._take(len(expected)) != expected:
            raise self._damaged()
        try:
            return content if kind == Kind.CHUNK else _MODELS[kind].model_validate_json(content)
        except (KeyError, ValidationError):
            raise self._damaged() from None

    def _take(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size and (piece := self._file.read(size - len(data))):
            data += piece
        self.size += len(data)
        if len(data) < size:
            raise BadFile(
                f"{self._name} is cut off after {self.size:,} bytes. "
                "Copy it again, or use another backup."
            )
        self._checksum.update(data)
        return bytes(data)

    def _damaged(self) -> BadFile:
        return BadFile(
            f"{self._name} is damaged in or just after its first {self.size:,} bytes. "
            "Copy it again, or use another backup."
        )
