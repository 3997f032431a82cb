"""The jail's walls where there is Landlock but no namespaces.

Landlock only allows. To deny a place is to allow all that stands beside it, and then nothing new
can be made there. That is too high a price in the project or in /tmp, so the places in those are
left to the watcher.
"""

import os
from _collections_abc import Collection

from perdure_sandbox import landlock
from perdure_sandbox.jail.places import Place, Places
from perdure_sandbox.landlock import Access, Rule
from perdure_sandbox.paths import resolve, within

_CHANGE = landlock.WRITE | landlock.DELETE | Access.REFER | Access.MAKE_SOCK | Access.MAKE_FIFO
_TERMINALS = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts")


class Fences:
    def __init__(self, places: Places, temp: str) -> None:
        # GPG must read the locks that it makes beside its keys.
        busy = ["/tmp", resolve("/", temp), "/dev", "/run", resolve(places.home, ".gnupg")]
        busy += [] if within(places.home, places.project) else [places.project]

        def is_held(place: Place) -> bool:
            return not any(within(place.path, folder) for folder in busy)

        everywhere = places.at.values()
        hidden = [place for place in everywhere if place.hidden and place.exists]
        self._unreadable = {place.path for place in hidden if is_held(place)}
        self._unwritable = {
            place.path
            for place in everywhere
            if place.firm and is_held(place) and (place.exists or not place.hidden)
        }
        self.leaks = any(_has_content(place.path) for place in hidden if not is_held(place))
        """Whether there is something to read that only the watcher can refuse."""

    def is_frozen(self, folder: str) -> bool:
        return any(within(path, folder) for path in self._unwritable)

    def put_up(self, *, read_only: bool, ports: Collection[int] | None) -> None:
        rules = [Rule(path, landlock.READ) for path in landlock.around("/", self._unreadable)]
        if read_only:
            rules += [Rule(path, Access.WRITE_FILE | Access.TRUNCATE) for path in _TERMINALS]
        else:
            rules += [Rule(path, _CHANGE) for path in landlock.around("/", self._unwritable)]
        only = landlock.READ | _CHANGE
        landlock.restrict(rules, ports=ports, scoped=read_only, sockets_scoped=True, only=only)


def _has_content(path: str) -> bool:
    """A socket has none, and neither has the folder in which systemd keeps its own."""
    if path.endswith("/systemd"):
        return False
    return os.path.isfile(path) or any(files for _, _, files in os.walk(path))
