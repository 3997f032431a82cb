"""From an app's folder to its bundle."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from perdure_contracts import limits, saved
from perdure_contracts.manifest import MANIFEST_FILE, Manifest
from perdure_contracts.problems import Code, Refusal
from perdure_gate.bundles import pack
from perdure_gate.manifest import LoadedManifest, load_manifest

# Hidden files come first because `.env` and `.git` hold secrets, and a bundle is kept for ever.
_LEFT_OUT = (
    ".*",
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    "*~",
    "node_modules",
    "perdure-evidence",
)
_MARKS_OF_LEFT_OUT_FOLDERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


def read_app(folder: Path) -> bytes:
    """The bundle. A fault in the manifest is reported here, where its file has the user's path."""
    loaded = load_manifest_in(folder)
    found = _walk(folder, folder, _named_sources(loaded.manifest))
    files = _read_within_limits(found, folder)
    loaded.check_sources(files)
    return pack(files)


def load_manifest_in(folder: Path) -> LoadedManifest:
    manifest_path = folder / MANIFEST_FILE
    if not manifest_path.is_file():
        raise Refusal(
            Code.NOT_FOUND,
            f"There is no {manifest_path}. Name the folder that holds the app's {MANIFEST_FILE}, "
            "or start an app with `perdure init DIR`.",
        )
    _check_inside(manifest_path, folder)
    return load_manifest(saved.read_file(manifest_path, limits.MANIFEST_BYTES), str(manifest_path))


def _named_sources(manifest: Manifest) -> set[PurePosixPath]:
    return {
        PurePosixPath(file.source) for agent in manifest.agents.values() for file in agent.files
    }


def _walk(
    top: Path, folder: Path, sources: set[PurePosixPath], *, left_out: bool = False
) -> Iterator[Path]:
    """The app's files. A folder that is left out is entered only on the way to a named source."""
    for path in sorted(folder.iterdir()):
        name = PurePosixPath(path.relative_to(top))
        unwanted = name not in sources and (left_out or _is_left_out(path))
        if unwanted and not any(name in source.parents for source in sources):
            continue
        if path.is_symlink():
            _check_link(path, top)
        if path.is_dir():
            yield from _walk(top, path, sources, left_out=unwanted)
        elif path.is_file() and not unwanted:
            yield path


def _is_left_out(path: Path) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in _LEFT_OUT) or any(
        os.path.exists(path / mark) for mark in _MARKS_OF_LEFT_OUT_FOLDERS
    )


def _check_link(link: Path, top: Path) -> None:
    if not os.path.exists(link):
        raise Refusal(Code.INVALID, f"{link} is a link to nothing. Mend it or remove it.")
    _check_inside(link, top)
    way_here = (top / above for above in link.relative_to(top).parents)
    if any(link.samefile(above) for above in way_here):
        raise Refusal(Code.INVALID, f"{link} is a link to a folder that holds it. Remove it.")


def _check_inside(path: Path, top: Path) -> None:
    if not (target := path.resolve()).is_relative_to(top.resolve()):
        raise Refusal(
            Code.INVALID,
            f"{path} is a link to {target}, which is outside the app's folder. "
            "Put a copy in its place, or remove it.",
        )


def _read_within_limits(paths: Iterator[Path], top: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    room = limits.BUNDLE_BYTES
    for path in paths:
        room -= path.stat().st_size
        if room < 0 or len(files) == limits.BUNDLE_FILES:
            raise Refusal(
                Code.TOO_LARGE,
                f"With {path} the app passes its limit of {limits.BUNDLE_FILES:,} files or "
                f"{limits.BUNDLE_BYTES:,} bytes. Move what it does not need out of its folder.",
            )
        files[path.relative_to(top).as_posix()] = path.read_bytes()
    return files
