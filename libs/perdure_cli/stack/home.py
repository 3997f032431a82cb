"""The folder that holds one stack's data, secrets and logs."""

import contextlib
import fcntl
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pydantic import Field, SecretStr, ValidationError

from perdure_cli.stack import files
from perdure_cli.stack.nats import nats_url, node_names
from perdure_cli.stack.processes import Process
from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.local import CONNECTION_FILE
from perdure_contracts.names import NATS_ADMIN
from perdure_contracts.problems import Code, Refusal

if TYPE_CHECKING:
    from nats.aio.client import Client

NATS_NODES = (1, 3)


def _new_secret() -> str:
    return secrets.token_hex(32)


class Secrets(Contract):
    version: Literal[1] = 1
    nats_password: str = Field(repr=False)
    postgres_password: str = Field(repr=False)
    admin_token: str = Field(repr=False)
    webhook_key: str = Field(repr=False)
    secrets_key: str = Field(repr=False)
    redaction_key: str = Field(repr=False)
    policy_key: str = Field(repr=False, pattern="^[0-9a-f]{64}$")
    record_key: str = Field(repr=False)
    former_record_key: str | None = Field(default=None, repr=False)


class State(Contract):
    """What the supervisor last knew. It outlives the supervisor, so check that a process lives."""

    version: Literal[1] = 1
    folder: str = ""
    """Where this was written. A copy of a home must not claim the original's processes."""
    ports: dict[str, int] = Field(default_factory=dict)
    processes: list[Process] = Field(default_factory=list)
    """The supervisor comes first."""
    names: list[str] = Field(default_factory=list)
    """Of each of those processes, such as `executor-2`."""
    starting: list[str] = Field(default_factory=list)
    """The names of the programs that are not ready."""
    ready: bool = False
    failure: str = ""


class NatsAccess(NamedTuple):
    urls: list[str]
    user: str
    password: str

    def connect(self) -> "contextlib.AbstractAsyncContextManager[Client]":
        # Imported late, since most commands never talk to NATS.
        from perdure_bus.connection import connect
        from perdure_bus.settings import NatsSettings

        settings = NatsSettings(
            nats_url=",".join(self.urls),
            nats_user=self.user,
            nats_password=SecretStr(self.password),
            nats_ca_file=None,
        )
        return connect(settings)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path = path.absolute()
        self.nats = path / "nats"
        self.postgres = path / "postgres"
        self.work = path / "work"
        self.logs = path / "logs"
        self.connection = path / CONNECTION_FILE
        self._secrets = path / "secrets.json"
        self._state = path / "stack.json"
        self._lock = path / "stack.lock"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def exists(self) -> bool:
        """Whether a stack has ever been started here."""
        return self._lock.exists()

    def fault(self) -> str | None:
        """Why this folder cannot be a home, if it cannot."""
        if len(os.fsencode(self.path)) > limits.HOME_PATH_BYTES:
            return f"PostgreSQL needs a path of at most {limits.HOME_PATH_BYTES} bytes"
        nearest = next(path for path in (self.path, *self.path.parents) if os.path.exists(path))
        if not nearest.is_dir():
            return f"{nearest} is not a folder"
        if not os.access(nearest, os.W_OK | os.X_OK):
            return f"you may not write in {nearest}"
        return self._foreign_use() if nearest == self.path else None

    def _foreign_use(self) -> str | None:
        # We are about to close the folder to others, and to replace what has these names.
        info = self.path.stat()
        if info.st_uid != os.geteuid():
            return "it belongs to another user"
        if info.st_mode & stat.S_ISVTX or self.path.resolve() == Path("/"):
            return "it is shared with other users"
        ours = (self.nats, self.postgres, self.work, self.logs, self.connection, self._secrets)
        clashes = [path.name for path in (*ours, self._state) if os.path.lexists(path)]
        if clashes and not self.exists():
            return f"it holds {', '.join(clashes)}, which perdure did not make and would overwrite"
        return None

    def create(self) -> None:
        if fault := self.fault():
            raise Refusal(
                Code.INVALID,
                f"{self.path} cannot be perdure's home: {fault}.\n"
                "Set PERDURE_HOME to a new folder of your own.",
            )
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)
        self._lock.touch(mode=0o600)
        self.logs.mkdir(mode=0o700, exist_ok=True)

    @contextlib.contextmanager
    def lock(self) -> Iterator[int]:
        """One start or stop at a time. A child that is given the descriptor shares the lock."""
        with files.open_private(self._lock) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file.fileno()

    def has_secrets(self) -> bool:
        return os.path.exists(self._secrets)

    def secrets(self) -> Secrets:
        """Made on first use, and kept."""
        if not self._secrets.exists():
            # A database from before would still want the old password.
            files.remove_tree(self.postgres)
            fresh = Secrets(
                nats_password=_new_secret(),
                postgres_password=_new_secret(),
                admin_token=_new_secret(),
                webhook_key=_new_secret(),
                secrets_key=_new_secret(),
                redaction_key=_new_secret(),
                policy_key=_new_secret(),
                record_key=_new_secret(),
            )
            self.keep_secrets(fresh)
        try:
            return Secrets.model_validate_json(self._secrets.read_bytes())
        except ValidationError:
            raise Refusal(
                Code.INVALID,
                f"{self._secrets} is damaged. Delete it, and `perdure up` makes new secrets. "
                "No agent is lost, but the admin token and webhook URLs change, stored secrets "
                "must be set again, and the record cannot go on without its key.",
            ) from None

    def keep_secrets(self, kept: Secrets) -> None:
        files.write_private(self._secrets, kept.model_dump_json(indent=2, exclude_none=True))

    def nats_folders(self, nodes: int) -> dict[str, Path]:
        """Each node's data, by the node's name."""
        return {name: self.nats / name if nodes > 1 else self.nats for name in node_names(nodes)}

    def nats_nodes(self, wanted: int | None = None) -> int:
        """How many NATS nodes hold this home's data. If it has none yet, `wanted`, or else one."""
        if wanted not in (None, *NATS_NODES):
            raise Refusal(Code.INVALID, f"A stack has 1 or 3 NATS nodes, not {wanted}.")
        for nodes in NATS_NODES:
            if any((folder / "jetstream").exists() for folder in self.nats_folders(nodes).values()):
                if wanted not in (None, nodes):
                    raise Refusal(
                        Code.CONFLICT,
                        f"The data in {self.path} was made with --nats-nodes {nodes}, and cannot "
                        f"be opened with {wanted}. Leave the option out, or set PERDURE_HOME to a "
                        "new folder.",
                    )
                return nodes
        return wanted or 1

    def nats_access(self) -> NatsAccess:
        """The admin's login. `async with home.nats_access().connect() as nats` uses it."""
        ports, names = self.state().ports, node_names(self.nats_nodes())
        if not all(name in ports for name in names):
            raise Refusal(
                Code.UNAVAILABLE, f"No stack has run in {self.path}. Start one with `perdure up`."
            )
        urls = [nats_url(ports[name]) for name in names]
        return NatsAccess(urls, NATS_ADMIN, self.secrets().nats_password)

    def state(self) -> State:
        try:
            state = State.model_validate_json(self._state.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return State()
        return state if state.folder == self._identity() else State(ports=state.ports)

    def save(self, state: State) -> None:
        stamped = state.model_copy(update={"folder": self._identity()})
        files.write_private(self._state, stamped.model_dump_json(indent=2))

    def _identity(self) -> str:
        info = self.path.stat()
        return f"{info.st_dev}:{info.st_ino}"
