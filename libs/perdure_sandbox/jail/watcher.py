"""The watcher: it is asked about each change to a file, and tells the agent what it refused.

It reads a call's path and then lets the call go on, so a program that changes the path in between
gets past it. Wherever the walls hold a place, that gains the program nothing.
"""

import errno
import gc
import os
import select
import sys
from _collections_abc import Callable

from perdure_contracts import limits
from perdure_sandbox.jail import errands
from perdure_sandbox.jail.places import CONNECT, MAKE_FOLDER, MOVE, READ, WRITE, Places
from perdure_sandbox.jail.traps import Listener, Trap
from perdure_sandbox.paths import read_file, within

_UNIX = (1).to_bytes(2, sys.byteorder)
_BETWEEN_WORDS = str.maketrans(dict.fromkeys("\"'`<>|&;(),=\n\t ", "\0"))
_FROZEN = "files cannot be made or removed directly in {}. Use a folder inside it"
_RESTRICTED = "this session is restricted, so nothing can be changed and there is no network"


def greeting(places: Places) -> str:
    """A path that only the watcher of these very places lets one create."""
    return f"/proc/perdure-jail{places.home}/-{places.project}".rstrip("/")


class Watcher:
    def __init__(self, places: Places, *, read_only: bool) -> None:
        self.places = places
        self.read_only = read_only
        self.frozen: dict[str, int] = {}
        self.git_folders: dict[str, int] = {}
        """By the path of a configuration file, a writable way to its folder."""
        self.is_frozen: Callable[[str], bool] = lambda folder: folder in self.frozen
        self.sees_all = False
        """Whether it may look into every process, so that one it cannot is up to no good."""
        self._told: set[str] = set()
        self._suspects = {f"{_RESTRICTED}.": None} if read_only else {}
        """What to tell if something fails. Most programs shrug these off."""

    def watch(
        self, listener: Listener, command: int | None = None, stop: int | None = None
    ) -> None:
        """Until the jail is empty, or `stop` can be read. `command` is its first process."""
        gc.enable()
        waiting = select.poll()
        for fd in (listener.fd, command, stop):
            if fd is not None:
                waiting.register(fd, select.POLLIN)
        while True:
            for fd, events in waiting.poll():
                if fd == command:
                    # Whoever reads the command's output waits for this end of it to close.
                    waiting.unregister(fd)
                    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                elif fd == stop or not events & select.POLLIN:
                    return
                elif trap := listener.receive():
                    listener.answer(trap, self._answer(trap))

    def tell(self, text: str) -> None:
        if text in self._told or len(self._told) >= limits.JAIL_NOTES:
            return
        self._told.add(text)
        shown = "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
        try:
            os.write(2, f"perdure jail: {shown}\n".encode())
        except OSError:
            return  # Nobody is listening.

    def _answer(self, trap: Trap) -> int | None:
        """An errno refuses the call, None lets it go on, and 0 says that it was done for it."""
        try:
            if trap.call == "exit_group":
                self._explain_failure(trap)
                return None
            return self._judge_connection(trap) if trap.call == "connect" else self._judge(trap)
        except PermissionError:
            return errno.EACCES if self.sees_all and trap.call != "exit_group" else None
        except OSError:
            return None  # A bad address or descriptor, which the kernel will refuse too.

    def _judge(self, trap: Trap) -> int | None:
        acts = trap.acts()
        act, path = acts[-1]
        if act == MAKE_FOLDER and path == greeting(self.places):
            return 0
        if act == MAKE_FOLDER and os.path.lexists(path):
            return errno.EEXIST
        try:
            if (answer := self._change_git_config(trap, acts)) is not None:
                return answer
            for act, path in acts:
                if place := self.places.against(act, path):
                    return self._refuse(act, path, place.why)
            above = path.rpartition("/")[0]
            if act == MAKE_FOLDER and above in self.frozen:
                mode = trap.last_argument() & ~_umask(trap.pid)
                errands.make_folder(path, mode, self.frozen, leads_on=self.places.freezes(path))
                return 0
        except OSError as error:
            return error.errno
        if act != READ and not (act == WRITE and os.path.lexists(path) and not self.read_only):
            self._suspect(act, path, above)
        return None

    def _change_git_config(self, trap: Trap, acts: list[tuple[str, str]]) -> int | None:
        """None unless this is a change that git itself makes to its configuration."""
        path = acts[-1][1]
        if (folder := self.git_folders.get(path)) is None:
            return None
        if "chmod" in trap.call:
            return 0 if errands.flip_execute_bit(path, folder, trap.last_argument()) else None
        if acts[0] == (MOVE, f"{path}.lock"):
            why_not = errands.replace_git_config(path, folder)
            return self._refuse(WRITE, path, why_not) if why_not else 0
        return None

    def _judge_connection(self, trap: Trap) -> int | None:
        address = trap.memory(trap.args[1])[: trap.args[2] & 0xFF]
        family, name = address[:2], address[2:]
        if family != _UNIX or not name:
            return None
        if name[0] == 0:
            if name[1:] in self.places.buses or name.startswith(b"\0/tmp/dbus-"):
                return self._refuse(CONNECT, "the session bus", "it can start programs outside")
            return None
        path = trap.resolve(os.fsdecode(name.partition(b"\0")[0]))
        place = self.places.against(CONNECT, path)
        return self._refuse(CONNECT, path, place.why) if place else None

    def _refuse(self, act: str, path: str, why: str) -> int:
        self.tell(f"may not {act} {path}: {why}.")
        return errno.EACCES

    def _suspect(self, act: str, path: str, above: str) -> None:
        if self.read_only and not within(path, "/dev") and not within(path, "/proc"):
            self._suspects.pop(f"{_RESTRICTED}.", None)
            why = _RESTRICTED
        elif above and self.is_frozen(above):
            why = _FROZEN.format(above)
        else:
            return
        if len(self._suspects) < limits.JAIL_NOTES:
            self._suspects[f"may not {act} {path}: {why}."] = None

    def _explain_failure(self, trap: Trap) -> None:
        """Reading is not watched, but a program that fails often names what it wanted."""
        for text in self._suspects:
            self.tell(text)
        line = os.fsdecode(read_file(f"/proc/{trap.pid}/cmdline", limits.JAIL_WORDS_BYTES))
        needed = self.places.needed_by.get(os.path.basename(line.partition("\0")[0]))
        if needed and needed.exists and needed.hidden:
            self.tell(f"{needed.path} is hidden, in case that is why this failed: {needed.why}.")
        for word in {*line.split("\0"), *line.translate(_BETWEEN_WORDS).split("\0")} - {""}:
            for home in ("~/", "$HOME/", "${HOME}/"):
                if word.startswith(home):
                    word = f"{self.places.home}/{word.removeprefix(home)}"
            path = trap.resolve(word)
            place = self.places.against(READ, path)
            if place and place.exists and not any(f" {path}: " in text for text in self._told):
                self._refuse(READ, path, place.why)


def _umask(pid: int) -> int:
    return int(read_file(f"/proc/{pid}/status", 256).partition(b"\nUmask:")[2][:5] or b"77", 8)
