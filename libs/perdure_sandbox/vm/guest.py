"""Runs inside the VM, as root, on the guest's own Python. It answers the host's requests in turn.

A request is a line of JSON. An answer is a line of JSON whose `sizes` are those of the runs of
bytes after it. Commands run as another user, so that they cannot end this program.
"""

import _signal  # type: ignore[import-not-found]
import json
import os
import select
import stat
import sys
import time

USER = 1000
WORK = "/work"
Answer = tuple[dict[str, object], list[bytes]]


def receive(files: list[tuple[str, int, int]]) -> Answer:
    """They lie end to end on the second disk."""
    disk = os.open("/dev/given", os.O_RDONLY)
    for name, size, mode in files:
        copy = os.open(f"{WORK}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        os.fchown(copy, USER, USER)
        while size:
            size -= os.sendfile(copy, disk, None, size)
        os.close(copy)
    os.close(disk)
    return {}, []


def run(command: str, timeout: float, most: int, env: dict[str, str]) -> Answer:
    pipes = [os.pipe(), os.pipe()]
    if not (child := os.fork()):
        try:
            for stream, (_, end) in enumerate(pipes, 1):
                os.fchown(end, USER, USER)
                os.dup2(end, stream)
            os.setsid()
            with open("/proc/self/oom_score_adj", "w") as score:
                score.write("500")
            os.setgid(USER)
            os.setuid(USER)
            os.chdir(WORK)
            for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these.
                _signal.signal(number, _signal.SIG_DFL)
            os.execve("/bin/bash", ["bash", "-c", "--", command], env)
        finally:
            os._exit(126)
    for _, end in pipes:
        os.close(end)
    outputs = {start: bytearray() for start, _ in pipes}
    timed_out = not _gather(child, outputs, time.monotonic() + timeout, most + 1)
    if timed_out:
        os.kill(child, _signal.SIGKILL)
        if os.getpgid(child) == child:  # It may not have got that far.
            os.killpg(child, _signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for start in outputs:
        _discard(start)
    result: dict[str, object] = {
        "exit_code": status if status >= 0 else 128 - status,
        "timed_out": timed_out,
        "truncated": any(len(output) > most for output in outputs.values()),
    }
    return result, [bytes(output[:most]) for output in outputs.values()]


def _gather(child: int, outputs: dict[int, bytearray], deadline: float, most: int) -> bool:
    """Until the child ends, though what it left running may hold the pipes. False if it is late."""
    ended = os.pidfd_open(child)
    waiting = [ended, *outputs]
    while ended in waiting and (left := deadline - time.monotonic()) > 0:
        for fd in select.select(waiting, [], [], left)[0]:
            # One read takes all that a pipe holds, and so all that the child wrote before its end.
            if fd != ended and (data := os.read(fd, 1 << 20)):
                outputs[fd] += data[: most - len(outputs[fd])]
            else:
                waiting.remove(fd)
    os.close(ended)
    for fd in select.select(list(outputs), [], [], 0)[0]:
        outputs[fd] += os.read(fd, 1 << 20)
    return ended not in waiting


def _discard(pipe: int) -> None:
    """What runs on in the background must not die of printing."""
    if not select.select([pipe], [], [], 0)[0] or os.read(pipe, 1):
        os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=[(os.POSIX_SPAWN_DUP2, pipe, 0)])
    os.close(pipe)


def read(name: str, offset: int, most: int) -> Answer:
    os.seteuid(USER)
    try:
        fd = os.open(os.path.join(WORK, name), os.O_RDONLY | os.O_NONBLOCK)
    finally:
        os.seteuid(0)
    try:
        if not stat.S_ISREG((status := os.fstat(fd)).st_mode):
            raise OSError(0, "It is not a file")
        return {"size": status.st_size}, [os.pread(fd, most, offset)]
    finally:
        os.close(fd)


def _reap() -> None:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return


def main(port: str) -> None:
    fd = os.open(port, os.O_RDWR)
    with open(fd, "rb") as requests, open(fd, "wb", closefd=False) as answers:
        # The host sends nothing before it has heard this, since a closed port would drop it.
        answers.write(b'{"sizes": []}\n')
        answers.flush()
        for line in requests:
            request = json.loads(line)
            try:
                result, parts = globals()[request.pop("do")](**request)
            except (OSError, ValueError) as error:
                result, parts = {"error": getattr(error, "strerror", None) or str(error)}, []
            head = json.dumps({**result, "sizes": [len(part) for part in parts]})
            answers.write(b"".join([head.encode(), b"\n", *parts]))
            answers.flush()
            _reap()


if __name__ == "__main__":
    main(sys.argv[1])
