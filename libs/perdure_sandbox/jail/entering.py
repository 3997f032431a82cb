"""Putting this process in the jail, with the best walls that the host has."""

import _socket
import errno
import fcntl
import os
import struct
from _collections_abc import Collection

from perdure_sandbox import landlock, namespaces, privileges, seccomp
from perdure_sandbox.jail import mounts, traps
from perdure_sandbox.jail.escort import Escort
from perdure_sandbox.jail.fences import Fences
from perdure_sandbox.jail.places import Places
from perdure_sandbox.jail.watcher import Watcher, greeting
from perdure_sandbox.landlock import Access, Rule
from perdure_sandbox.paths import read_file
from perdure_sandbox.syscalls import syscall

# What root keeps: chown, dac_override, fowner, fsetid, kill, setgid, setuid, net_bind_service,
# net_raw, sys_chroot, sys_nice, sys_resource, audit_write and setfcap. None undoes a mount.
_ROOT_KEEPS = sum(1 << bit for bit in (0, 1, 3, 4, 5, 6, 7, 10, 13, 18, 23, 24, 29, 31))
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_LOOPBACK = ("localhost", "127.0.0.1")


class Jail:
    """`hosts` are all that may be reached, and None is any. `read_only` allows none either."""

    def __init__(self, places: Places, *, hosts: Collection[str] | None, read_only: bool) -> None:
        self._places = places
        self._hosts = None if read_only else hosts
        self._read_only = read_only
        self.walls = ""
        self.gaps: list[str] = []
        """What this host cannot enforce. It is for the caller to refuse the command."""
        self.env: dict[str, str] = {}
        """What the command needs in its environment."""

    def enter(self, temp: str) -> None:
        """Raises OSError where nothing can confine. It may return in a child of the caller."""
        if not self._read_only and self._hosts is None and is_inside(self._places):
            self.walls = "the jail that this is already in"
            return
        cwd, abi = os.getcwd(), landlock.abi_or_zero()
        watcher = Watcher(self._places, read_only=self._read_only)
        escort = Escort(watcher, self._hosts or ())
        rules: list[seccomp.Rule]
        if self._mount(watcher):
            self.walls = "mounts"
            escort.start_apart()
            door, rules, reads = self._inside_mounts(abi), [], False
            os.chdir(cwd)  # It was on a mount that is now covered.
        elif abi:
            self.walls = "Landlock"
            fences = Fences(self._places, temp)
            watcher.is_frozen = fences.is_frozen
            escort.start_above()
            door, rules = self._inside_fences(fences, abi)
            reads = fences.leaks
        else:
            raise OSError(errno.ENOSYS, "this host has neither user namespaces nor Landlock")
        privileges.drop_capabilities(keep=0 if os.geteuid() else _ROOT_KEEPS)
        if self._read_only:
            rules += seccomp.refuse("socket", error=errno.EACCES)
            # A pair of datagram sockets could still send to any path.
            datagrams = seccomp.any_bit(1, _socket.SOCK_DGRAM)
            rules += seccomp.refuse("socketpair", datagrams, error=errno.EACCES)
        escort.hand_over(self._filter([*rules, *traps.BYPASSES], reads=reads), door)

    def _mount(self, watcher: Watcher) -> bool:
        configs = () if self._read_only else self._places.git_configs
        folders = {path: os.path.dirname(path) for path in configs}
        folders = {path: folder for path, folder in folders.items() if os.path.isdir(folder)}
        watcher.git_folders = {path: os.open(folder, os.O_PATH) for path, folder in folders.items()}
        if not _may_try_namespaces():
            return False
        try:
            namespaces.enter_as_oneself()
            for path, folder in folders.items():
                os.dup2(namespaces.copy_mounts(folder), watcher.git_folders[path], False)
            watcher.frozen = mounts.build(self._places, read_only=self._read_only)
        except OSError:
            return False
        watcher.sees_all = _ptrace_scope() < 3 and traps.can_look_into_all()
        return True

    def _inside_mounts(self, abi: int) -> int | None:
        door = None
        if self._hosts is not None:
            syscall("unshare", namespaces.NEW_NETWORK)
            handle = _socket.socket()
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
            handle.close()
            door, _ = self._open_door()
        if self._read_only:
            self.env["TMPDIR"] = mounts.SCRATCH
        # Any ruleset keeps the command out of other processes, and so out of /proc/PID/root.
        if abi >= landlock.SCOPES_ABI:
            landlock.restrict([], scoped=self._read_only, sockets_scoped=True, only=0)
        elif abi >= landlock.REFER_ABI:
            landlock.restrict([Rule("/", Access.REFER)], only=Access.REFER)
        return door

    def _inside_fences(self, fences: Fences, abi: int) -> tuple[int | None, list[seccomp.Rule]]:
        door, ports, rules = None, None, []
        if self._hosts is not None or self._read_only or abi < landlock.TRUNCATE_ABI:
            from perdure_sandbox import call_rules

            rules += call_rules.NO_TRUNCATION_BY_PATH if abi < landlock.TRUNCATE_ABI else []
            rules += call_rules.FROZEN_METADATA if self._read_only else []
            if self._hosts is not None:
                rules += call_rules.port_rules(datagrams=False, local=True)
                door, port = self._open_door()
                ports = [port]
        if ports and abi < landlock.PORTS_ABI:
            self.gaps.append("the network cannot be limited without user namespaces or Linux 6.7")
        if _ptrace_scope() > 1:
            self.gaps.append("only the walls hold, as kernel.yama.ptrace_scope blinds the watcher")
        fences.put_up(read_only=self._read_only, ports=ports)
        return door, rules

    def _open_door(self) -> tuple[int, int]:
        """The proxy's listening socket, and its port."""
        door = _socket.socket()
        door.bind(("127.0.0.1", 0))
        door.listen(_socket.SOMAXCONN)
        port = door.getsockname()[1]
        # A server that the command starts is in its own network. A listed one is outside.
        listed = {host.partition(":")[0] for host in self._hosts or ()}
        settings = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}")
        settings["no_proxy"] = ",".join(host for host in _LOOPBACK if host not in listed)
        for name, value in settings.items():
            self.env[name] = self.env[name.upper()] = value
        self.env["NODE_USE_ENV_PROXY"] = "1"
        return door.detach(), port

    def _filter(self, rules: list[seccomp.Rule], *, reads: bool) -> int | None:
        try:
            if not traps.can_look():
                raise OSError(errno.EPERM, "it could not look into the command")
            return seccomp.install_with_listener([*rules, *traps.rules(reads=reads)])
        except OSError as error:
            seccomp.install(rules)
            if reads or not self._read_only:
                cause = "another sandbox has one" if error.errno == errno.EBUSY else error.strerror
                self.gaps.append(f"only the walls hold, as there is no watcher: {cause}")
            return None


def is_inside(places: Places) -> bool:
    """Whether this process is already in the jail of these places. No variable could prove it."""
    try:
        os.mkdir(greeting(places))
    except OSError:
        return False
    return True


def _ptrace_scope() -> int:
    return int(read_file("/proc/sys/kernel/yama/ptrace_scope", 8) or 0)


def _may_try_namespaces() -> bool:
    """AppArmor can let a process into a user namespace and then leave it powerless, for good."""
    restricted = read_file("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 1) == b"1"
    if not (restricted and os.geteuid()):
        return True
    if not (child := os.fork()):
        try:
            namespaces.enter_as_oneself()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0
