"""What the walls refuse though it is harmless, and the watcher does in the command's stead."""

import os
import stat

from perdure_contracts import limits
from perdure_sandbox import namespaces
from perdure_sandbox.jail import git_config
from perdure_sandbox.paths import read_file


def make_folder(path: str, mode: int, frozen: dict[str, int], *, leads_on: bool) -> None:
    """In a frozen folder, such as ~/.npm. One that leads on to a place is frozen in its turn."""
    above, _, name = path.rpartition("/")
    os.mkdir(name, mode & 0o777, dir_fd=frozen[above])
    writable = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=frozen[above])
    if leads_on:
        frozen[path] = writable
        return
    try:
        namespaces.bind(f"/proc/self/fd/{writable}", path)
    finally:
        os.close(writable)


def replace_git_config(path: str, folder: int) -> str | None:
    """Finish git's rename of `config.lock`, or say why not. `folder` is a writable way to it."""
    lock = f"{path}.lock"
    if not stat.S_ISREG(os.lstat(lock).st_mode):
        return "the new one is not a file"
    # It is read once, and the watcher writes what it read: a later change to it has no effect.
    fd = os.open(lock, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with open(fd, "rb") as file:
        new = file.read(limits.JAIL_CONFIG_BYTES + 1)
    if len(new) > limits.JAIL_CONFIG_BYTES:
        return f"it would be over {limits.JAIL_CONFIG_BYTES:,} bytes"
    old = read_file(path, limits.JAIL_CONFIG_BYTES)
    try:
        name = git_config.first_running_change(git_config.parse(old), git_config.parse(new))
    except ValueError as error:
        return str(error)
    if name:
        return f"{name} chooses what git runs, outside the jail"
    # In place, because a new file would be outside the mount that protects this one.
    flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(os.path.basename(path), flags, 0o666, dir_fd=folder), "wb") as file:
        file.write(new.ljust(len(old), b"\n"))
        file.flush()
        file.truncate(len(new))
    os.unlink(lock)
    return None


def flip_execute_bit(path: str, folder: int, mode: int) -> bool:
    """`git init` tries this on the configuration, and turns core.fileMode off if it fails."""
    now = os.lstat(path).st_mode
    if not stat.S_ISREG(now) or (now ^ mode) & 0o7777 & ~stat.S_IXUSR:
        return False
    os.chmod(os.path.basename(path), mode & 0o777, dir_fd=folder)
    return True
