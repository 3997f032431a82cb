"""The watcher's process, and how it stands to the command's.

With namespaces it is no relative: the command keeps the process that it was started in, and so its
signals and its exit status need no help. Without them most kernels let a process look only into
its own descendants, so the watcher stays as the command's parent, and stands in for it.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import struct
from _collections_abc import Collection

from perdure_sandbox.jail.traps import Listener
from perdure_sandbox.jail.watcher import Watcher
from perdure_sandbox.privileges import die_with_parent
from perdure_sandbox.syscalls import prctl, syscall

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_SI_KERNEL = 0x80


class Escort:
    def __init__(self, watcher: Watcher, hosts: Collection[str]) -> None:
        self._watcher = watcher
        self._hosts = hosts
        self._ours, self._theirs = _socket.socketpair()
        self._between = 0
        """The child that starts a watcher apart, and which the command must not find."""

    def start_apart(self) -> None:
        # A Python that was built for old kernels, as conda's is, has no os.pidfd_open.
        command = syscall("pidfd_open", os.getpid(), 0)
        if between := os.fork():
            os.close(command)
            self._theirs.close()
            self._between = between
            return
        try:
            os.setsid()
            if not os.fork():
                self._let_go(command)
                if listener := self._take_over():
                    self._watcher.watch(listener, command)
        except BaseException:
            import traceback

            traceback.print_exc()
            raise
        finally:
            os._exit(0)

    def start_above(self) -> None:
        """Returns in a child, which is to become the command."""
        import signal
        import threading

        passed_on = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGALRM}
        awaited = {*passed_on, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH, signal.SIGCHLD}
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        prctl(_PR_SET_CHILD_SUBREAPER, 1)
        if not (command := os.fork()):
            die_with_parent()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._theirs.close()
            return
        self._let_go()
        stop, stopping = os.pipe()
        if listener := self._take_over():
            thread = threading.Thread(target=self._watcher.watch, args=(listener, None, stop))
            thread.start()
        status = _wait(command, awaited)
        if listener:
            os.close(stopping)
            thread.join()
            self._leave_successor(listener)
        if os.WIFSIGNALED(status):
            if (number := os.WTERMSIG(status)) != signal.SIGKILL:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
            signal.raise_signal(number)
        os._exit(os.WEXITSTATUS(status))

    def hand_over(self, listener: int | None, door: int | None) -> None:
        """Give the watcher the filter's listener and the proxy's socket, and keep neither."""
        fds = [fd for fd in (listener, door) if fd is not None]
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(fds)}i", *fds))
        if listener is not None:
            self._ours.sendmsg([b"."], [rights])
        self._ours.close()
        for fd in fds:
            os.close(fd)
        try:
            if self._between:
                os.waitpid(self._between, 0)
        except ChildProcessError:
            return  # Our caller ignores SIGCHLD.

    def _let_go(self, *kept: int) -> None:
        """Hold nothing open that someone may wait to see closed, but standard error."""
        self._ours.close()
        watcher = self._watcher
        kept += (2, self._theirs.fileno(), *watcher.frozen.values(), *watcher.git_folders.values())
        nothing = os.open(os.devnull, os.O_RDWR)
        for fd in map(int, os.listdir("/proc/self/fd")):
            if fd not in kept and fd != nothing:
                os.dup2(nothing, fd)
        os.chdir("/")
        prctl(_PR_SET_DUMPABLE, 0)
        _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)

    def _take_over(self) -> Listener | None:
        _, rights, _, _ = self._theirs.recvmsg(1, _socket.CMSG_SPACE(8))
        if not rights:
            return None
        listener, *door = memoryview(rights[0][2]).cast("i")
        if door:
            from perdure_sandbox.jail import proxy

            proxy.serve(door[0], self._hosts, self._watcher.tell)
        return Listener(listener)

    def _leave_successor(self, listener: Listener) -> None:
        """What the command left running could change no file without one."""
        if listener.is_needed() and not os.fork():
            try:
                os.setsid()
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                _signal.pthread_sigmask(_signal.SIG_SETMASK, [])
                self._watcher.watch(listener)
            finally:
                os._exit(0)


def _wait(command: int, awaited: Collection[int]) -> int:
    """Pass signals on to the command until it ends, and return its status."""
    while True:
        received = _signal.sigwaitinfo(awaited)
        if received.si_signo != _signal.SIGCHLD:
            if received.si_code != _SI_KERNEL:  # The terminal has sent it to the command too.
                os.kill(command, received.si_signo)
            continue
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                status: int = ended[1]
                return status
