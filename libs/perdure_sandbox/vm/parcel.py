"""The files that a sandbox is opened with, laid end to end on a disk that has no name."""

import os
from collections.abc import Sequence
from typing import IO, NamedTuple

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal
from perdure_gate.quoting import quoted

_SECTOR = 512


class Given(NamedTuple):
    path: str
    content: IO[bytes]
    size: int
    executable: bool = False


def check_names(paths: Sequence[str]) -> None:
    if len(paths) > limits.SANDBOX_FILES:
        fault = f"A sandbox is opened with up to {limits.SANDBOX_FILES} files, not {len(paths)}."
        raise Refusal(Code.TOO_LARGE, f"{fault} Put them in an archive.")
    names = [os.path.basename(path) for path in paths]
    for name, path in zip(names, paths, strict=True):
        if name in ("", ".", "..") or "\0" in path:
            raise Refusal(Code.INVALID, f"{quoted(path)} does not name a file. Give a file's path.")
        if names.count(name) > 1:
            fault = f"Two of the files are called {quoted(name)}, and would arrive in one folder."
            raise Refusal(Code.INVALID, f"{fault} Put them in an archive.")


def check_sizes(sizes: Sequence[tuple[str, int]]) -> None:
    each, together = limits.SANDBOX_FILE_BYTES, limits.SANDBOX_FILES_BYTES
    for path, size in sizes:
        if size > each:
            fault = f"{quoted(path)} has {size:,} bytes, and a sandbox takes {each:,} for a file."
            raise Refusal(Code.TOO_LARGE, f"{fault} Split or compress it.")
    if (total := sum(size for _, size in sizes)) > together:
        fault = f"The files have {total:,} bytes in all, and a sandbox takes {together:,}."
        raise Refusal(Code.TOO_LARGE, f"{fault} Give fewer.")


def pack(files: Sequence[Given], disk: IO[bytes]) -> list[tuple[str, int, int]]:
    """Returns the name, size and mode of each. One that grows meanwhile is cut at its old size."""
    listing = []
    for file in files:
        start, left = disk.tell(), file.size
        while left and (data := file.content.read(min(left, limits.MIB))):
            left -= disk.write(data)
        mode = 0o755 if file.executable else 0o644
        listing.append((os.path.basename(file.path), disk.tell() - start, mode))
    disk.write(bytes(_SECTOR - disk.tell() % _SECTOR))
    disk.flush()
    return listing
