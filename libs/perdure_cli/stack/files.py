"""Files that only their owner may read: settings, secrets and logs."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import BinaryIO

from perdure_contracts import limits

_TAIL_LINES = 15


def write_private(path: Path, text: str) -> None:
    """Replace a file, all or nothing, with mode 0600."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".draft-", delete=False) as draft:
        draft.write(text.encode())
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, path)


def open_private(path: Path) -> BinaryIO:
    """Open a file for appending, with mode 0600 if it is new."""
    return open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))


def remove_tree(folder: Path) -> None:
    """Unlike shutil.rmtree, this copes with what a tool may leave: any depth, and any mode."""
    if os.path.lexists(folder):
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, "--", folder], capture_output=True)
    if os.path.lexists(folder):
        raise OSError(f"{folder} cannot be removed. Remove it yourself, and try again.")


def tail(log: Path) -> str:
    """The end of a log, indented, for an error message."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - limits.ERROR_CHARS))
        lines = file.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
    return "\n".join([f"The end of {log}:", *(f"  {line}" for line in lines)])


def rotate(log: Path) -> None:
    """Move a long log's text to `<log>.1`. The file itself stays, since processes hold it open."""
    if log.stat().st_size > limits.LOG_FILE_BYTES:
        shutil.copy(log, f"{log}.1")
        os.truncate(log, 0)
