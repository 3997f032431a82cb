"""From a card's patterns to Landlock's rules, which can only allow a file or a whole folder.

A verb is given on a folder when that allows nothing that the card denies, counting what is there
and all that the card would let anyone make. A denied file or folder in the way can sometimes be
covered. Failing that, each entry is considered by itself, and new ones get nothing.
"""

import enum
import functools
import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from perdure_contracts import limits
from perdure_gate.cards import Reach, Request, Wallet
from perdure_gate.cards.grants import lists_of, parse_grant
from perdure_sandbox import landlock
from perdure_sandbox.landlock import Access, Rule
from perdure_sandbox.scaffolding import is_scaffolding

_ACCESS = {
    "read": landlock.READ,
    "list": landlock.LIST,
    "write": landlock.WRITE,
    "delete": landlock.DELETE,
}
# No grant can spell this name and no file can have it. It stands for all that no grant mentions.
_ANY_OTHER = "*" * (limits.FILE_NAME_BYTES + 1)


class Cover(enum.IntEnum):
    """A way to deny one path inside an allowed folder. Each mount also does what the lesser do."""

    MODE = enum.auto()
    """Take away the file's write bits. Sound only where chmod is disabled."""
    PIN = enum.auto()
    READ_ONLY = enum.auto()
    BLANK = enum.auto()


class Plan(NamedTuple):
    """Its paths are the agent's."""

    rules: list[Rule]
    covers: dict[str, Cover]


class _Exceeds(Exception):
    """The verb cannot be given on the folder without allowing something that the card denies."""


def plan(wallet: Wallet, files: str, *, mounts: bool) -> Plan:
    """The rules for the files that are now in the folder `files`, and the covers they rely on."""
    planner = _Planner(wallet, files, mounts)
    for verb in _ACCESS:
        planner.give(verb, "/")
    return planner.plan


class _Planner:
    def __init__(self, wallet: Wallet, files: str, mounts: bool) -> None:
        # Landlock itself refuses a move that would widen what can be done to the file.
        self.plan = Plan([Rule("/", Access.REFER)], {})
        self._wallet, self._files, self._mounts = wallet, files, mounts
        self._reach = functools.cache(wallet.reach)
        self._named_in, self._named_anywhere = _mentioned_names(wallet)

    def give(self, verb: str, path: str) -> None:
        reach, kind = self._reach(verb, path), self._kind(path)
        if reach is Reach.NONE or kind not in (stat.S_IFREG, stat.S_IFDIR):
            return
        if kind == stat.S_IFREG:
            if self._allows(verb, path):
                self.plan.rules.append(Rule(path, _ACCESS[verb]))
        elif reach is Reach.ALL or self._try_covers(verb, path):
            self.plan.rules.append(Rule(path, _ACCESS[verb]))
        elif verb == "write" and self._is_flat(path):
            self.plan.rules.append(Rule(path, landlock.WRITE & ~Access.MAKE_DIR))
        else:
            for child in self._present(path):
                self.give(verb, child)

    def _try_covers(self, verb: str, folder: str) -> bool:
        try:
            covers = list(self._covers_in(verb, folder))
        except _Exceeds:
            return False
        # Top-level folders are better left to Landlock: it answers EACCES, and a mount EROFS.
        if covers and folder == "/":
            return False
        for path, cover in covers:
            self.plan.covers[path] = max(cover, self.plan.covers.get(path, cover))
        return True

    def _covers_in(self, verb: str, folder: str) -> Iterator[tuple[str, Cover]]:
        if verb == "list" and not self._allows(verb, folder):
            raise _Exceeds
        for child in dict.fromkeys([*self._possible(folder), *self._present(folder)]):
            if self._reach(verb, child) is Reach.ALL:
                continue
            if self._kind(child) == stat.S_IFDIR:
                yield from self._covers_of_folder(verb, child)
            else:
                yield from self._covers_of_leaf(verb, child)

    def _covers_of_folder(self, verb: str, folder: str) -> Iterator[tuple[str, Cover]]:
        if self._reach(verb, folder) is Reach.NONE:
            # Hiding a folder only to stop its listing, say, would lose more than it gains.
            wider = {"list": "read", "delete": "write"}.get(verb, verb)
            if not self._mounts or self._reach(wider, folder) is not Reach.NONE:
                raise _Exceeds
            yield folder, Cover.BLANK if wider == "read" else Cover.READ_ONLY
            return
        covers = list(self._covers_in(verb, folder))
        # Renaming the folder would carry its covers off, and leave their paths open.
        if self._mounts and (covers or self._must_stay(verb, folder)):
            yield folder, Cover.PIN
        elif self._must_stay(verb, folder):
            raise _Exceeds
        yield from covers

    def _covers_of_leaf(self, verb: str, path: str) -> Iterator[tuple[str, Cover]]:
        """For a file, a link, or a name that is not in use."""
        kind = self._kind(path)
        may_appear = self._allows("write", path) and (not kind or self._allows("delete", path))
        if verb != "list" and not self._allows(verb, path):
            if kind == stat.S_IFREG:
                yield path, self._cover_of_file(verb, path)
            elif kind or may_appear or verb == "write":
                raise _Exceeds
        elif may_appear and not self._could_be_folder(verb, path):
            raise _Exceeds

    def _cover_of_file(self, verb: str, path: str) -> Cover:
        if self._mounts:
            return {"read": Cover.BLANK, "write": Cover.READ_ONLY, "delete": Cover.PIN}[verb]
        # A file that could be deleted could be made again, with its write bits.
        if verb == "write" and not self._allows("delete", path):
            return Cover.MODE
        raise _Exceeds

    def _must_stay(self, verb: str, folder: str) -> bool:
        """Whether the folder must not be removed, or be replaced by a file."""
        if verb == "list" or self._allows(verb, folder):
            return False
        replaceable = self._allows("delete", folder)
        return verb == "delete" or (
            replaceable and (verb == "write" or self._allows("write", folder))
        )

    def _could_be_folder(self, verb: str, path: str) -> bool:
        """Whether the verb would still be within the card if a folder were made at `path`."""
        fillable = [
            child
            for child in self._possible(path)
            if verb == "write" or self._reach("write", child) is not Reach.NONE
        ]
        return not fillable or (
            self._allows(verb, path)
            and all(self._reach(verb, child) is Reach.ALL for child in fillable)
        )

    def _is_flat(self, folder: str) -> bool:
        """As under `/out/*`: any file may be written there, as long as no folder is."""
        return all(self._allows("write", child) for child in self._possible(folder)) and all(
            self._kind(child) != stat.S_IFDIR for child in self._present(folder)
        )

    def _possible(self, folder: str) -> list[str]:
        """One child for each way in which the card can treat a name in the folder."""
        names = (_ANY_OTHER, *self._named_in[folder], *self._named_anywhere)
        return [posixpath.join(folder, name) for name in names]

    def _present(self, folder: str) -> list[str]:
        names = os.listdir(self._files + folder)
        return [path for name in names if self._kind(path := posixpath.join(folder, name))]

    def _kind(self, path: str) -> int | None:
        folder, name = posixpath.split(path)
        if name == _ANY_OTHER or (folder == "/" and is_scaffolding(self._files, name)):
            return None
        try:
            return stat.S_IFMT(os.lstat(self._files + path).st_mode)
        except FileNotFoundError:
            return None

    def _allows(self, verb: str, path: str) -> bool:
        return self._wallet.allows(Request("filesystem", verb, path))


def _mentioned_names(wallet: Wallet) -> tuple[defaultdict[str, set[str]], set[str]]:
    """The names that grants spell in each folder, and those that come after a wildcard."""
    named_in, anywhere = defaultdict[str, set[str]](set), set[str]()
    texts = (text for card in wallet.cards for _, texts in lists_of(card) for text in texts)
    for grant in (parse_grant(text, wallet.app) for text in texts):
        folder: str | None = "/"
        for name in grant.target if grant.kind == "filesystem" else ():
            if not isinstance(name, str):
                folder = None
            elif folder is None:
                anywhere.add(name)
            else:
                named_in[folder].add(name)
                folder = posixpath.join(folder, name)
    return named_in, anywhere
