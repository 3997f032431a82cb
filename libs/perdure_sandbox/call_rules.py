"""The system calls that a worker may not make, for what Landlock does not see."""

import errno
import os
import socket
from typing import TYPE_CHECKING

from perdure_sandbox import landlock, namespaces
from perdure_sandbox.seccomp import Rule, any_bit, none_of, one_of, refuse

if TYPE_CHECKING:
    from perdure_sandbox.hosts import Hosts

# Linux's values, the same on both architectures. Python has no names for some, or not everywhere.
_F_SETOWN, _F_SETOWN_EX = 8, 15
_FIOSETOWN, _SIOCSPGRP = 0x8901, 0x8902
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_FS_SETFLAGS, _FS_SETXATTR, _FS_SETVERSION = 0x40086602, 0x401C5820, 0x40087602
_FS_ENABLE_VERITY = 0x40806685
_MSG_FASTOPEN = 0x20000000
_SOCKET_TYPE = 0xF
_ACCESS_MODE = 0x3

_ALWAYS = [
    # Other processes.
    *refuse("ptrace process_vm_readv process_vm_writev process_madvise process_mrelease"),
    *refuse("pidfd_getfd kcmp perf_event_open migrate_pages move_pages"),
    *refuse("prlimit64 sched_setaffinity sched_setattr", none_of(0, 0)),
    *refuse("sched_setparam sched_setscheduler", none_of(0, 0)),
    *refuse("setpriority ioprio_set", none_of(1, 0)),
    *refuse("setpriority", none_of(0, 0)),  # Not all of a group's or a user's processes either.
    *refuse("ioprio_set", none_of(0, 1)),
    *refuse("shmget shmat shmctl semget semop semtimedop semctl"),
    *refuse("msgget msgsnd msgrcv msgctl mq_open mq_unlink"),
    # Children must die when the worker's process group is killed.
    *refuse("setsid setpgid"),
    # Namespaces and mounts. clone3's flags are out of a filter's sight; libc falls back to clone.
    *refuse("unshare setns mount umount2 pivot_root chroot mount_setattr move_mount"),
    *refuse("open_tree open_tree_attr fsopen fsconfig fsmount fspick open_by_handle_at"),
    *refuse("clone", any_bit(0, namespaces.ANY_NEW)),
    *refuse("clone3", error=errno.ENOSYS),
    # Ways round a filter, and the kernel's own affairs.
    *refuse("io_uring_setup io_uring_enter io_uring_register", error=errno.ENOSYS),
    *refuse("bpf userfaultfd keyctl add_key request_key syslog fanotify_init"),
    *refuse("init_module finit_module delete_module kexec_load kexec_file_load reboot"),
    *refuse("swapon swapoff acct quotactl quotactl_fd"),
    *refuse("settimeofday clock_settime clock_adjtime adjtimex"),
    *refuse("ioctl", one_of(1, _TIOCSTI, _TIOCLINUX)),
    # The log has no hard links, and Landlock would refuse one with a misleading EXDEV.
    *refuse("link linkat", error=errno.EACCES),
    # A pair of datagram sockets could still send to any path.
    *refuse("socketpair", none_of(1, socket.SOCK_STREAM, mask=_SOCKET_TYPE), error=errno.EACCES),
    *refuse("bind listen", error=errno.EACCES),
]

# Landlock lets a file's owner change all this by path, or through a descriptor opened for reading.
# Copying a file or unpacking an archive fails if its mode and times cannot be set, so those calls
# succeed, and do nothing.
FROZEN_METADATA = [
    *refuse("chmod fchmod fchmodat fchmodat2 utime utimes utimensat futimesat", error=0),
    *refuse("chown fchown lchown fchownat file_setattr inotify_add_watch"),
    *refuse("setxattr lsetxattr fsetxattr setxattrat", error=errno.ENOTSUP),
    *refuse("removexattr lremovexattr fremovexattr removexattrat", error=errno.ENOTSUP),
    *refuse("ioctl", one_of(1, _FS_SETFLAGS, _FS_SETXATTR, _FS_SETVERSION, _FS_ENABLE_VERITY)),
]

# Before Landlock knew of truncation, it needed no right to write.
_TRUNCATES_UNWRITABLE = (os.O_TRUNC, os.O_TRUNC | _ACCESS_MODE)
NO_TRUNCATION_BY_PATH = [
    *refuse("truncate", error=errno.EACCES),
    *(
        Rule(
            call,
            errno.EACCES,
            (one_of(at, *_TRUNCATES_UNWRITABLE, mask=os.O_TRUNC | _ACCESS_MODE),),
        )
        for call, at in (("open", 1), ("openat", 2))
    ),
    *refuse("openat2", error=errno.ENOSYS),
]


def call_rules(hosts: "Hosts", *, abi: int, private_root: bool) -> list[Rule]:
    """The rules for this process. `abi` is Landlock's."""
    return [
        *_ALWAYS,
        *_socket_rules(hosts),
        *([] if private_root else FROZEN_METADATA),
        *([] if abi >= landlock.TRUNCATE_ABI else NO_TRUNCATION_BY_PATH),
        *([] if abi >= landlock.SCOPES_ABI else _signal_rules(os.getpid())),
    ]


def _socket_rules(hosts: "Hosts") -> list[Rule]:
    if not hosts:
        return refuse("socket connect", error=errno.EACCES)
    return port_rules(datagrams=hosts.needs_dns)


def port_rules(*, datagrams: bool, local: bool = False) -> list[Rule]:
    """What Landlock's list of ports needs, to hold. `local` spares Unix sockets."""
    others = (none_of(0, socket.AF_UNIX),) if local else ()
    types = [socket.SOCK_STREAM, *([socket.SOCK_DGRAM] if datagrams else [])]
    # Landlock's ports hold only for connect(2), and only for plain TCP.
    protocols = (0, socket.IPPROTO_TCP, socket.IPPROTO_UDP)
    return [
        *refuse("socket", *others, none_of(0, socket.AF_INET, socket.AF_INET6), error=errno.EACCES),
        *refuse("socket", *others, none_of(1, *types, mask=_SOCKET_TYPE), error=errno.EACCES),
        *refuse("socket", *others, none_of(2, *protocols), error=errno.EACCES),
        *refuse("sendto sendmmsg", any_bit(3, _MSG_FASTOPEN), error=errno.EACCES),
        *refuse("sendmsg", any_bit(2, _MSG_FASTOPEN), error=errno.EACCES),
    ]


def _signal_rules(pid: int) -> list[Rule]:
    """A filter cannot tell a child from a stranger, so only the worker and its group are left."""
    group = (0, -pid) if os.getpgrp() == pid else ()
    return [
        *refuse("kill", none_of(0, pid, *group)),
        *refuse("tgkill rt_sigqueueinfo rt_tgsigqueueinfo", none_of(0, pid)),
        *refuse("tkill pidfd_send_signal"),
        *refuse("fcntl", one_of(1, _F_SETOWN, _F_SETOWN_EX)),
        *refuse("ioctl", one_of(1, _FIOSETOWN, _SIOCSPGRP)),
    ]
