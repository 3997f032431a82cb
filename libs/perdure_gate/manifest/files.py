"""Where an agent's files may be, and where they may come from."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from perdure_contracts import limits
from perdure_contracts.manifest import FileSection
from perdure_contracts.problems import Refusal
from perdure_gate.cards.initial import check_file_path
from perdure_gate.cards.paths import in_system_folder
from perdure_gate.documents import Fault, Location
from perdure_gate.quoting import quoted


def file_faults(at: Location, files: Sequence[FileSection]) -> Iterator[Fault]:
    listed = {file.path for file in files}
    seen: set[str] = set()
    for index, file in enumerate(files):
        if fault := _path_fault(file.path) or _clash(file.path, listed, seen):
            yield (*at, index, "path"), fault
        if fault := _source_fault(file.source):
            yield (*at, index, "source"), fault
        seen.add(file.path)


def _path_fault(path: str) -> str | None:
    if len(path.encode()) >= limits.PATH_BYTES:
        return f"A path must take less than {limits.PATH_BYTES} bytes. Use a shorter one."
    if path == "/workspace":
        return '"/workspace" is a folder. Add the name of the file.'
    try:
        check_file_path(path)
    except Refusal as refusal:
        return refusal.detail
    return in_system_folder(path.split("/")[1])


def _clash(path: str, listed: set[str], seen: set[str]) -> str | None:
    if path in seen:
        return f"{quoted(path)} is listed twice. Keep one."
    for folder in map(str, PurePosixPath(path).parents[:-1]):
        if folder in listed:
            return f"{quoted(path)} lies under {quoted(folder)}, which is a file. Move one of them."
    return None


def _source_fault(source: str) -> str | None:
    if "\\" in source:
        return 'Write a path with "/" on every system: ' + quoted(source.replace("\\", "/"))
    if posixpath.normpath(source).split("/")[0] in ("", ".", ".."):
        return (
            f"{quoted(source)} is not a file inside the app's folder. Put the file there, and "
            'give its path from there, as in "data/notes.txt".'
        )
    return None
