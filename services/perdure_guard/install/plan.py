"""Works out what installing or uninstalling would change, and then changes it.

A file that nobody has changed since gets its old bytes back. From any other, our entries are taken.
"""

import contextlib
import difflib
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal
from perdure_guard import routes, stored
from perdure_guard.home import GuardHome
from perdure_guard.install import splices
from perdure_guard.install.documents import Document, content_of, decode
from perdure_guard.install.edits import Edit
from perdure_guard.install.sites import Site

_SCRIPT_MODE = 0o700


class Written(Contract):
    model_config = Contract.model_config | {"ser_json_bytes": "base64", "val_json_bytes": "base64"}

    undo: list[splices.Splice] | None = Field(repr=False)
    """To what the file would hold without us. Nothing, if it would not exist."""
    sha256: str
    """Of what we left there."""


class Installed(Contract):
    version: Literal[1] = 1
    clients: list[str] = Field(default_factory=list)
    files: dict[str, Written] = Field(default_factory=dict)
    folders: list[str] = Field(default_factory=list)
    """Those that we made."""


class Change(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None
    written: Written | None
    """Nothing, if the file is then free of us."""

    @property
    def verb(self) -> str:
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "change"

    def diff(self) -> str:
        """Without the lines around, which may hold keys."""
        old, new = (decode(each or b"")[1].splitlines() for each in (self.before, self.after))
        lines = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
        text = "\n".join(line for line in lines if not line.startswith("@@"))
        return text.encode(errors="replace").decode()


class Installation:
    def __init__(self, home: GuardHome, *, dry_run: bool) -> None:
        self._home, self._dry_run = home, dry_run
        self.state = stored.read(Installed, home.installed) or Installed()

    def wiring(self, site: Site) -> Iterator[Change]:
        """Our own files come first, so that no setting names one that is not there yet."""
        for path, text in site.files.items():
            before = content_of(path)
            # The user may have a command of the same name.
            if before in (None, text.encode()) or str(path) in self.state.files:
                yield Change(path, before, text.encode(), _written(None, text.encode()))
        for path, edits in site.settings.items():
            document = Document(path, before := content_of(path), is_draft=self._dry_run)
            for edit in edits:
                edit.wire(document)
            after = document.content
            if after is not None and after != (original := self._without_us(path, before, edits)):
                yield Change(path, before, after, _written(original, after))

    def unwiring(self, site: Site) -> Iterator[Change]:
        for path, edits in site.settings.items():
            before = content_of(path)
            yield Change(path, before, self._without_us(path, before, edits), None)
        for path in site.files:
            if str(path) in self.state.files:
                yield Change(path, content_of(path), None, None)

    def apply(self, changes: Iterable[Change]) -> None:
        try:
            for change in changes:
                if change.after != change.before:
                    self._write(change)
                if change.written:
                    self.state.files[str(change.path)] = change.written
                else:
                    self.state.files.pop(str(change.path), None)
                    self._remove_routes(change)
        finally:
            self._remove_empty_folders()
            self.save()

    def save(self) -> None:
        self._home.write(self._home.installed, self.state.model_dump_json().encode())

    def _without_us(self, path: Path, content: bytes | None, edits: list[Edit]) -> bytes | None:
        written = self.state.files.get(str(path))
        if content is None:
            return None
        if written and written.sha256 == hashlib.sha256(content).hexdigest():
            return None if written.undo is None else splices.apply(written.undo, content)
        document = Document(path, content)
        for edit in reversed(edits):
            edit.unwire(document)
        return document.content

    def _write(self, change: Change) -> None:
        # Settings are often links into a repository of dotfiles.
        path = Path(os.path.realpath(change.path))
        if content_of(path) != change.before:
            raise Refusal(Code.CONFLICT, f"{path} has just changed. Run the command again.")
        if change.after is None:
            path.unlink()
            return
        self.state.folders += (str(each) for each in path.parents if not each.exists())
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = _SCRIPT_MODE if change.after.startswith(b"#!") else None
        if change.before is not None:
            mode = path.stat().st_mode
        self._home.write(str(path), change.after, mode=mode)

    def _remove_routes(self, change: Change) -> None:
        before, after = (decode(each or b"")[1] for each in (change.before, change.after))
        for url in routes.listed(self._home):
            if url in before and url not in after:
                routes.remove(self._home, url)

    def _remove_empty_folders(self) -> None:
        for folder in sorted(set(self.state.folders), reverse=True):
            with contextlib.suppress(OSError):
                if os.listdir(folder) == ["__pycache__"]:
                    shutil.rmtree(os.path.join(folder, "__pycache__"))
                os.rmdir(folder)
        self.state.folders = sorted(set(filter(os.path.exists, self.state.folders)))


def _written(original: bytes | None, content: bytes) -> Written:
    undo = None if original is None else splices.between(content, original)
    return Written(undo=undo, sha256=hashlib.sha256(content).hexdigest())
