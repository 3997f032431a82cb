"""The places that one jail protects, and what it has to say against an act on a path."""

import os

from perdure_sandbox.paths import resolve, upwards, within

# What a system call does to a path.
READ = "read"
WRITE = "write"
MAKE_FOLDER = "create"
REMOVE = "remove"
MOVE = "move or replace"
CONNECT = "connect to"


class Place:
    """A file or a folder that may not be changed. If it is hidden, it may not be read either."""

    __slots__ = ("exists", "firm", "hidden", "path", "why")

    def __init__(self, path: str, why: str, *, hidden: bool, firm: bool) -> None:
        self.path = path
        self.why = why
        self.hidden = hidden
        self.firm = firm
        """Whether it is worth refusing all new files beside it, so that the kernel can hold it."""
        self.exists = os.access(path, os.F_OK)


class Places:
    def __init__(self, home: str, project: str) -> None:
        self.home = home
        self.project = project
        """The top of the repository that the command starts in, or else its working folder."""
        self.at: dict[str, Place] = {}
        self.ways: dict[str, Place] = {}
        """The folders that lead to a place. To move one would be to move the place."""
        self.links: dict[str, Place] = {}
        """The symbolic links that lead to one."""
        self.buses: set[bytes] = set()
        """The abstract sockets of the session bus."""
        self.git_configs: set[str] = set()
        self.needed_by: dict[str, Place] = {}
        """By a program's name, the hidden place without which it is likely to fail."""

    def add(
        self, folder: str, path: str, why: str, *, hidden: bool = False, firm: bool = False
    ) -> Place:
        """`path` starts from the real `folder`. Where a place is added twice, hidden wins."""
        links: list[str] = []
        real = resolve(folder, path, links=links)
        place = self.at.get(real)
        if place is None or (hidden and not place.hidden):
            place = self.at[real] = Place(real, why, hidden=hidden, firm=firm)
        self.links.update(dict.fromkeys(links, place))
        for end in (real, *links):
            for way in upwards(end.rpartition("/")[0]):
                if way in self.ways:
                    break
                self.ways[way] = place
        return place

    def freezes(self, folder: str) -> bool:
        """Whether a new folder may take no files. A credential that is missing is no reason."""
        return any(
            place.firm and not place.hidden and within(place.path, folder)
            for place in self.at.values()
        )

    def against(self, act: str, path: str) -> Place | None:
        """The place that forbids this act on a real path."""
        looking = act in (READ, CONNECT)
        for above in upwards(path):
            if (place := self.at.get(above)) and (place.hidden or not looking):
                return place
        if looking:
            return None
        return self.links.get(path) or (self.ways.get(path) if act == MOVE else None)
