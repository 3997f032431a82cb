"""The jail's walls where there are namespaces. Nothing is mounted on a name that does not exist."""

import os
import stat

from perdure_contracts import limits
from perdure_sandbox import namespaces
from perdure_sandbox.jail.places import Places
from perdure_sandbox.paths import read_file, upwards, within

SCRATCH = "/dev/shm"
"""In a read-only jail, a private folder for temporary files."""

# In a user namespace root's files seem to be nobody's, and ssh refuses to include those.
_SSH_INCLUDES = ("/etc/ssh/ssh_config.d", "/etc/crypto-policies/back-ends")


def build(places: Places, *, read_only: bool) -> dict[str, int]:
    """Returns the folders that take no new entries, each with a descriptor that still does."""
    present = [place for place in places.at.values() if place.exists]
    backstage = _backstage()
    stage = f"/proc/self/fd/{backstage}"
    _pin(places, stage)
    frozen = {} if read_only else {folder: _freeze(folder) for folder in _to_freeze(places)}
    if os.geteuid():
        _adopt_ssh_includes(stage)
    # Opening a device on this mount is refused, even to root, who could read a file of mode 0.
    os.mknod(f"{stage}/file", stat.S_IFCHR)
    os.mkdir(f"{stage}/folder", 0)
    covered: set[str] = set()
    for place in sorted(present, key=lambda place: place.path):
        if not covered.isdisjoint(upwards(place.path)):
            continue
        source = place.path
        if place.hidden:
            source = f"{stage}/folder" if os.path.isdir(source) else f"{stage}/file"
            covered.add(place.path)
        namespaces.bind(source, place.path)
        namespaces.make_read_only(place.path)
    os.close(backstage)
    if read_only:
        namespaces.make_read_only("/")
        if os.path.isdir(SCRATCH):
            namespaces.mount_empty(SCRATCH)
    return frozen


def _backstage() -> int:
    """A folder in memory that no path leads to. It lies under /dev, which is put back over it."""
    devices = namespaces.copy_mounts("/dev")
    namespaces.mount_empty("/dev")
    os.mkdir("/dev/perdure-jail")
    backstage = os.open("/dev/perdure-jail", os.O_PATH)
    namespaces.attach(devices, "/dev")
    os.close(devices)
    return backstage


def _pin(places: Places, stage: str) -> None:
    """Keep the folders on the way to a place from being renamed.

    A mount point cannot be, through any mount. Making it one in a twin leaves the command's own
    view whole, so that files can still be renamed and linked into it.
    """
    twins: set[str] = set()
    for way in sorted(places.ways):
        above = way.rpartition("/")[0]
        if not (above and os.path.isdir(way) and _could_change(above)):
            continue
        top = "/" + way.split("/")[1]
        if top not in twins:
            twins.add(top)
            os.makedirs(f"{stage}/twins{top}")
            namespaces.bind(top, f"{stage}/twins{top}")
        namespaces.bind(way, f"{stage}/twins{way}")


def _could_change(folder: str) -> bool:
    return os.access(folder, os.W_OK) or os.stat(folder).st_uid == os.geteuid()


def _to_freeze(places: Places) -> list[str]:
    """The folders in which a missing place would begin, with parents first."""
    missing = [p.path for p in places.at.values() if p.firm and not (p.exists or p.hidden)]
    folders = {places.home}
    for above in {path.rpartition("/")[0] for path in missing}:
        folders.add(next(filter(os.path.isdir, upwards(above)), "/"))
    at_work = within(places.project, places.home) and places.project != places.home
    return sorted(
        folder
        for folder in folders
        if within(folder, places.home)
        and folder not in ("/", "/tmp")
        and not (at_work and within(folder, places.project))
        and os.access(folder, os.R_OK | os.W_OK)
        and os.path.isdir(folder)
        and len(os.listdir(folder)) <= limits.JAIL_FROZEN_ENTRIES
    )


def _freeze(folder: str) -> int:
    """Make the folder read-only, and each thing that is in it writable again."""
    writable = os.open(folder, os.O_PATH)
    namespaces.bind(folder, folder)
    with os.scandir(folder) as entries:
        paths = [entry.path for entry in entries if not entry.is_symlink()]
    for path in paths:
        try:
            namespaces.bind(path, path)
        except OSError:
            continue  # It has just gone, or is a mount that only another user may look at.
    namespaces.make_read_only(folder, recursive=False)
    return writable


def _adopt_ssh_includes(stage: str) -> None:
    for folder in filter(os.path.isdir, _SSH_INCLUDES):
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            path = f"{folder}/{name}"
            wanted = "ssh" in path and name.endswith((".conf", ".config"))
            if wanted and (text := read_file(path, limits.JAIL_CONFIG_BYTES)):
                copy = f"{stage}/{path.replace('/', '-')}"
                with open(copy, "wb") as file:
                    file.write(text)
                os.chmod(copy, 0o644)
                namespaces.bind(copy, path)
                namespaces.make_read_only(path)
