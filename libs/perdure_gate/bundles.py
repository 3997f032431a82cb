"""An app's folder as one zip archive, in memory."""

import hashlib
import io
import stat
import zipfile
import zlib
from collections.abc import Mapping, Sequence

from perdure_contracts import limits
from perdure_contracts.names import is_printable
from perdure_contracts.problems import Code, Refusal

_UNIX = 3
_ENCRYPTED = 0x1
_ENTRY_MARK = b"PK\x01\x02"
_END_MARK = b"PK\x05\x06"
# zipfile inflates the other methods with no bound on their output.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OverflowError, ValueError)


def pack(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes, whatever their order and whenever they are packed."""
    _check_sizes([(name, len(content)) for name, content in files.items()])
    _check_names(list(files))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)  # Dated 1980.
            member.create_system = _UNIX
            member.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED)
    _check_archive(packed.getvalue())
    return packed.getvalue()


def unpack(data: bytes) -> dict[str, bytes]:
    """The files in an archive that anyone may have made. Their names are safe to write to."""
    _check_archive(data)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = _members(archive, data)
            _check_sizes([(member.filename, member.file_size) for member in members])
            _check_names([member.orig_filename for member in members])
            return {member.filename: _read(archive, member) for member in members}
    except _DAMAGE as error:
        raise Refusal(
            Code.INVALID, f"The bundle is not a whole zip archive ({error}). Deploy the app again."
        ) from None


def revision_id(files: Mapping[str, bytes]) -> str:
    """Depends on the names and contents alone, and so not on the compressor's version."""
    digest = hashlib.sha256()
    for name in sorted(files):
        for part in (name.encode(errors="surrogatepass"), files[name]):
            digest.update(len(part).to_bytes(8, "big"))
            digest.update(part)
    return digest.hexdigest()[:16]


def _members(archive: zipfile.ZipFile, data: bytes) -> list[zipfile.ZipInfo]:
    # After one wrong length, zipfile skips the rest of the directory and says nothing.
    count_at = data.rindex(_END_MARK) + 10
    if len(archive.infolist()) != int.from_bytes(data[count_at : count_at + 2], "little"):
        raise zipfile.BadZipFile("its directory is damaged")
    # Other zip programs add an entry for each folder.
    return [each for each in archive.infolist() if each.file_size or each.filename[-1:] != "/"]


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        fault = "is a link or a device. Put a plain file in its place."
    elif member.flag_bits & _ENCRYPTED or member.compress_type not in _METHODS:
        fault = "is encrypted, or compressed by another method than deflate. Pack it again."
    else:
        with archive.open(member) as stream:
            # A plain `read()` would inflate all that there is before it looked at the stated size.
            content = stream.read(member.file_size + 1)
        if len(content) != member.file_size:
            raise zipfile.BadZipFile(f"{member.filename!r} is cut short")
        return content
    raise Refusal(Code.INVALID, f"The bundle's file {member.filename!r} {fault}")


def _check_archive(data: bytes) -> None:
    if len(data) > limits.BUNDLE_BYTES:
        fault = f"The bundle takes {len(data):,} bytes, and may take {limits.BUNDLE_BYTES:,}."
    elif data.count(_ENTRY_MARK) > limits.BUNDLE_ZIP_ENTRIES:
        # Counted here, because zipfile builds an object for each before it can be asked.
        fault = f"The bundle has more than {limits.BUNDLE_ZIP_ENTRIES:,} zip entries."
    else:
        return
    raise Refusal(Code.TOO_LARGE, f"{fault} Move what the app does not need out of its folder.")


def _check_sizes(sizes: Sequence[tuple[str, int]]) -> None:
    if len(sizes) > limits.BUNDLE_FILES:
        fault = f"The app has {len(sizes):,} files, and may have {limits.BUNDLE_FILES:,}."
    elif (total := sum(size for _, size in sizes)) > limits.BUNDLE_BYTES:
        largest, _ = max(sizes, key=lambda file: file[1])
        fault = (
            f"The app's files take {total:,} bytes, and may take {limits.BUNDLE_BYTES:,}. "
            f"The largest is {largest!r}."
        )
    else:
        return
    raise Refusal(Code.TOO_LARGE, f"{fault} Move what it does not need out of its folder.")


def _check_names(names: Sequence[str]) -> None:
    above = ""
    # In this order, whatever lies under a name comes straight after it.
    for name in sorted(names, key=lambda name: name.split("/")):
        if not is_printable(name) or "\\" in name:
            fault = "has a backslash, a control character or bytes that are not UTF-8. Rename it."
        elif {"", ".", ".."}.intersection(name.split("/")):
            fault = 'is not a plain path inside the app. Name it as in "data/notes.txt".'
        elif _is_too_long(name.encode()):
            fault = "has too long a name. Rename it."
        elif name == above:
            fault = "is there twice. Keep one."
        elif name.startswith(f"{above}/"):
            fault = f"lies under {above!r}, which is also a file. Rename one of them."
        else:
            above = name
            continue
        raise Refusal(Code.INVALID, f"The bundle's file {name[: limits.QUOTED_CHARS]!r} {fault}")


def _is_too_long(path: bytes) -> bool:
    longest = max(map(len, path.split(b"/")))
    return len(path) >= limits.PATH_BYTES or longest > limits.FILE_NAME_BYTES
