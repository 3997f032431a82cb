"""Runs a command, and fails if any process that it started outlives it, even a detached one."""

import contextlib
import ctypes
import os
import signal
import sys
import time

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def run(command, patience):
    # Orphans now become children of this process, which has to reap them as init would.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("Could not adopt orphaned processes. The tests need Linux.")
    restored = (signal.SIGPIPE, signal.SIGXFSZ)
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=restored)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the command too.
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    while (ended := os.wait())[0] != child:
        pass
    deadline = time.monotonic() + patience
    # One that ends may leave orphans of its own, so the children are listed anew.
    while children := psutil.Process().children():
        gone, _ = psutil.wait_procs(children, max(0, deadline - time.monotonic()))
        if not gone:
            break
    left = psutil.Process().children(recursive=True)
    for process in left:
        with contextlib.suppress(psutil.NoSuchProcess):
            print("Left running, and now killed:", *process.cmdline(), file=sys.stderr)
            process.kill()
    return os.waitstatus_to_exitcode(ended[1]) or int(bool(left))


if __name__ == "__main__":
    sys.exit(run(sys.argv[2:], patience=float(sys.argv[1])))
