"""Running a function in a forked child that has been confined as a worker is."""

import contextlib
import ctypes
import encodings.idna  # noqa: F401 - An ordinary user may be unable to read root's Python.
import errno
import json
import os
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import pytest
import yaml

from perdure_contracts import limits
from perdure_contracts.manifest import Card, Manifest
from perdure_gate.cards import Wallet, initial_cards
from perdure_sandbox.layers import parse_layers
from perdure_sandbox.syscalls import prctl
from perdure_sandbox.worker import Confinement, confine, folders_to_create

ORDINARY_UID = 54321
CABLE = "protected/safety-cable.txt"

ALL = "interpreter,kernel,namespaces"
WITH_KERNEL = ["kernel", "kernel,namespaces", "interpreter,kernel", ALL]
WITH_INTERPRETER = ["interpreter", "interpreter,namespaces", "interpreter,kernel", ALL]
EVERY_SUBSET = ["", "namespaces", *dict.fromkeys(WITH_KERNEL + WITH_INTERPRETER)]

_PARCEL = Path(__file__).parents[3] / "examples/parcel/perdure.yaml"
PARCEL_CARDS = initial_cards(
    Manifest.model_validate(yaml.safe_load(_PARCEL.read_text())), "ParcelAgent"
)
_PR_SET_DUMPABLE = 4

libc = ctypes.CDLL(None, use_errno=True)


def under(subsets):
    return pytest.mark.parametrize("layers", subsets)


def cards(allow, deny=()):
    """One card, from grants such as "read /a/**" and "connect localhost"."""

    def grant(short):
        verb, resource = short.split(" ", 1)
        kind = "network" if verb == "connect" else "filesystem"
        return f"{kind}(?agent) @ ?agent : {verb} : {resource}"

    lower, upper = {"positive": list(map(grant, allow))}, {"negative": list(map(grant, deny))}
    return (Card.model_validate({"lowerBound": lower, "upperBound": upper}),)


def outcome(action, *args, **kwargs):
    """The name of the errno with which the action fails, or "ok"."""
    try:
        result = action(*args, **kwargs)
    except OSError as error:
        return errno.errorcode.get(error.errno, repr(error))
    if hasattr(result, "close"):
        result.close()
    return "ok"


def in_c(function, *args):
    """Call the C library, unseen by the interpreter layer."""
    args = [os.fsencode(arg) if isinstance(arg, str | Path) else arg for arg in args]
    result = getattr(libc, function)(*args)
    if result < 0:
        raise OSError(ctypes.get_errno(), function)
    return result


def python():
    """An interpreter that this user can run."""
    usable = os.access(sys.executable, os.X_OK)
    return sys.executable if usable else shutil.which("python3", path=os.defpath)


def forked(action):
    """What `action` returns, through JSON, in a child that leads a session of its own."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.setsid()
            answer = json.dumps({"value": action()})
        except BaseException:  # noqa: BLE001 - The parent reports it.
            answer = json.dumps({"error": _last_error()})
        finally:
            os.write(writer, answer.encode())
            os._exit(0)
    os.close(writer)
    try:
        with open(reader) as pipe:
            answer = json.loads(pipe.read() or '{"error": "The child died."}')
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert "error" not in answer, answer["error"]
    return answer["value"]


def _last_error():
    # Without source lines, which the child may not be allowed to read.
    _, error, trace = sys.exc_info()
    frames = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_tb(trace)]
    return "\n".join([*frames, f"{type(error).__name__}: {error}"])


class Notes:
    """A watcher that writes down what it is told."""

    def __init__(self):
        self.touched, self.denials, self.veto = [], [], None

    def touching(self, verb, path):
        if self.veto:
            raise self.veto
        self.touched.append(f"{verb} {path}")

    def denied(self, verb, resource, reason):
        self.denials.append((verb, resource, reason))


class Site:
    def __init__(self, folder, uid):
        self.folder, self.uid = folder, uid
        self.home = folder / "home"
        self.code, self.files = self.home / "code", self.home / "files"
        self.notes = Notes()
        self.put(self.code / "app.py", "NAME = 'app'\n")
        self.put(self.home / "token", "secret\n")
        self.put(self.home / "other-agent/workspace/diary", "private\n")
        self.put(self.files / CABLE, "intact\n")

    def put(self, path, text=""):
        path = self.files / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, layers, action, *, before=lambda: None, **fields):
        """Run `action(confined)` in a worker. By default it is a tool with the parcel's card."""
        defaults = {
            "layers": parse_layers(layers),
            "app": "parcel",
            "agent_type": "ParcelAgent",
            "cards": PARCEL_CARDS,
            "who": "ParcelAgent/p1",
            "role": "tool",
            "code": self.code,
            "files": self.files,
            "scratch": tempfile.mkdtemp(dir=self.home),
            "hidden": (self.home,),
            # The child starts with all that pytest has allocated.
            "memory_bytes": 8 * limits.WORKER_MEMORY_BYTES,
        }
        sent = Confinement(**defaults | fields).model_dump_json()
        confinement = Confinement.model_validate_json(sent)
        for folder in folders_to_create(Wallet("parcel", confinement.cards)):
            outcome(os.mkdir, self.files / folder[1:])  # The test may have put something there.
        if self.uid != os.getuid():
            for path in (self.folder, *self.folder.rglob("*")):
                os.lchown(path, self.uid, self.uid)

        def work():
            self._become_user()
            before()
            return action(confine(confinement, self.notes))

        return forked(work)

    def _become_user(self):
        os.chdir("/")
        os.environ["PATH"] = os.defpath
        if self.uid != os.getuid():
            os.setgroups([])
            os.setgid(self.uid)
            os.setuid(self.uid)
            # As after an exec. Otherwise /proc/self would still belong to root.
            prctl(_PR_SET_DUMPABLE, 1)
