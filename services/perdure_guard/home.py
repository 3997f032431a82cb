"""The guard's folder. Hooks import this, so it makes do without pathlib."""

import os

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


class GuardHome:
    """`guard/` in perdure's home. Whoever can enter it can command the guard."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        root = root or os.environ.get("PERDURE_HOME") or "~/.perdure"
        self.root = os.path.abspath(os.path.expanduser(root))
        """Perdure's home."""
        self.path = os.path.join(self.root, "guard")
        self.socket = self.file("control.sock")
        self.port = self.file("control.port")
        """Stands in for the socket where there can be none."""
        self.lock = self.file("daemon.lock")
        self.log = self.file("daemon.log")
        self.pid = self.file("daemon.pid")
        self.settings = self.file("settings.json")
        self.closed_mark = self.file("fail-closed")
        """A file and not a setting, since it is looked for when nothing else works."""
        self.rules = self.file("rules.json")
        """The last good ones."""
        self.machine_name = self.file("machine")
        self.redaction_key = self.file("redaction.key")
        self.record_key = self.file("record.key")
        self.public_key = self.file("record.pub")
        self.sessions = self.file("sessions")
        self.inbox = self.file("inbox")
        """Redacted events that are yet to be signed."""
        self.record = self.file("record")
        self.installed = self.file("installed.json")

    def file(self, *names: str) -> str:
        return os.path.join(self.path, *names)

    def fails_closed(self) -> bool:
        """Whether a call that cannot be judged is refused."""
        return os.path.exists(self.closed_mark)

    def create(self) -> None:
        os.makedirs(self.root, PRIVATE_FOLDER, exist_ok=True)
        for folder in (self.path, self.sessions, self.inbox):
            os.makedirs(folder, PRIVATE_FOLDER, exist_ok=True)
        os.chmod(self.path, PRIVATE_FOLDER)

    def write(
        self,
        path: str,
        data: bytes,
        *,
        sync: bool = True,
        replace: bool = True,
        mode: int | None = None,
    ) -> None:
        """All or nothing. Without `replace`, the first of several writers wins."""
        draft = os.path.join(os.path.dirname(path), f".draft-{os.urandom(8).hex()}")
        try:
            with open(draft, "xb", opener=open_private) as file:
                file.write(data)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            if mode is not None:
                os.chmod(draft, mode)
            if replace:
                os.replace(draft, path)
            else:
                os.link(draft, path)
        except FileExistsError:
            pass  # Another writer was first.
        finally:
            if os.path.exists(draft):
                os.unlink(draft)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, PRIVATE_FILE)
