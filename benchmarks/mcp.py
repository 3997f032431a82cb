"""What the guard adds to an MCP tool call, beside the same server called directly.

The daemon stands alone with the starter rules, and records each call and its result. The server
does no work. Direct and guarded calls take turns. A pause between them lets the processor's
caches go cold, as an agent's would.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks import usage
from benchmarks.figures import TENFOLD, Figure, at_most, figure, growth, memory_growth, scaled
from perdure_gate.starter import STARTER_RULES
from perdure_guard import control, routes
from perdure_guard.home import GuardHome

Ask = Callable[[bytes], bytes]

RESULT = {"content": [{"type": "text", "text": "A line of a file. " * 12}]}
PAUSE_SECONDS = 0.003
WARMING_CALLS = 10


def request_for(number: int, tool: str, path: str) -> bytes:
    params = {"name": tool, "arguments": {"path": path}}
    request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    return json.dumps(request).encode()


def answer(request: bytes) -> bytes:
    return json.dumps(
        {"jsonrpc": "2.0", "id": json.loads(request)["id"], "result": RESULT}
    ).encode()


def read_http(stream) -> bytes:
    length = 0
    while line := stream.readline().strip():
        if line.lower().startswith(b"content-length:"):
            length = int(line.partition(b":")[2])
    return stream.read(length)


def with_head(first_line: str, body: bytes) -> bytes:
    head = f"{first_line}\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    return head.encode() + body


def serve(descriptor: int) -> None:
    """On standard input and output if it is 0, or else on that listening socket."""
    if descriptor == 0:
        for line in sys.stdin.buffer:
            os.write(1, answer(line) + b"\n")
        return
    with socket.socket(fileno=descriptor) as listener:
        while True:
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                while request := read_http(stream):
                    connection.sendall(with_head("HTTP/1.1 200 OK", answer(request)))


def server(descriptor: int = 0) -> list[str]:
    return [sys.executable, "-m", "benchmarks.mcp", str(descriptor)]


@contextlib.contextmanager
def over_stdio(command: list[str]) -> Iterator[Ask]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(request: bytes) -> bytes:
            os.write(process.stdin.fileno(), request + b"\n")
            return process.stdout.readline()

        yield ask


@contextlib.contextmanager
def over_http(url_for: Callable[[str], str]) -> Iterator[Ask]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = urlsplit(url_for(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"))
        process = subprocess.Popen(server(listener.fileno()), pass_fds=[listener.fileno()])
    with process, socket.create_connection((url.hostname, url.port)) as connection:
        stream = connection.makefile("rb")

        def ask(request: bytes) -> bytes:
            connection.sendall(
                with_head(f"POST {url.path} HTTP/1.1\r\nhost: {url.netloc}", request)
            )
            return read_http(stream)

        try:
            yield ask
        finally:
            process.kill()


def guards(home: GuardHome) -> list[psutil.Process]:
    """The daemon, and any wrapper."""
    wrappers = [p for p in psutil.Process().children() if "perdure_guard.mcp" in p.cmdline()]
    return [psutil.Process(int(Path(home.pid).read_text())), *wrappers]


def guards_cpu_seconds(home: GuardHome) -> float:
    """It says more than the clock does on a busy machine."""
    return sum(sum(process.cpu_times()[:2]) for process in guards(home))


def compare(name: str, direct: Ask, guarded: Ask, calls: int) -> Iterator[Figure]:
    forbidden = request_for(-1, "write_file", f"{Path.home()}/.ssh/authorized_keys")
    assert json.loads(guarded(forbidden))["result"].get("isError"), "The rules are off."
    for how, pause in (("with no pause", 0), ("after a pause", PAUSE_SECONDS)):
        cpu = guards_cpu_seconds(GuardHome())
        alone, through = timed(direct, guarded, calls, pause)
        added = [ours - theirs for ours, theirs in zip(through, alone, strict=True)]
        beside = {"A direct call": alone}
        yield figure(f"The MCP path adds, over {name}, {how}", added, "ms", at_most(1), beside)
    cpu = 1000 * (guards_cpu_seconds(GuardHome()) - cpu) / (WARMING_CALLS + calls)
    yield figure(f"The guard's CPU for a call over {name}, with its signing", cpu, "ms")
    yield from with_more_calls(name, direct, guarded, calls)


def with_more_calls(name: str, direct: Ask, guarded: Ask, calls: int) -> Iterator[Figure]:
    pids = [process.pid for process in guards(GuardHome())]
    before, times, added = usage.megabytes(pids), [], []
    for count in (calls, TENFOLD * calls):
        times.append(sum(timed(direct, guarded, count, 0)[1]))
        added.append(usage.megabytes(pids) - before)
    yield growth(f"Time for {calls:,} calls over {name}", *times)
    yield memory_growth(f"Memory added to the guard by {calls:,} calls over {name}", *added)


def timed(direct: Ask, guarded: Ask, calls: int, pause: float) -> list[list[float]]:
    """In milliseconds, for each of the two."""
    times: dict[Ask, list[float]] = {direct: [], guarded: []}
    for number in range(WARMING_CALLS + calls):
        sent = request_for(number, "read_text_file", f"/work/notes/{number}.txt")
        for ask, taken in times.items():
            time.sleep(pause)
            began = time.perf_counter()
            got = ask(sent)
            taken.append(1000 * (time.perf_counter() - began))
            assert json.loads(got)["result"] == RESULT
    return [taken[WARMING_CALLS:] for taken in times.values()]


def figures(scale: float) -> Iterator[Figure]:
    calls = scaled(1000, scale, least=20)
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "PERDURE_HOME": folder}
        home, rules = GuardHome(), Path(folder, "rules.yaml")
        rules.write_bytes(STARTER_RULES)
        control.start(home, rules=str(rules))

        def route_to(url: str) -> str:
            return routes.add(
                home, routes.Route(kind="mcp", name="files", client="codex", upstream=url)
            )

        try:
            wrap = [
                sys.executable,
                "-m",
                "perdure_cli",
                "mcp",
                "wrap",
                "--client=codex",
                "--",
                *server(),
            ]
            with over_stdio(server()) as direct, over_stdio(wrap) as guarded:
                yield from compare("stdio", direct, guarded, calls)
            with over_http(str) as direct, over_http(route_to) as guarded:
                yield from compare("HTTP", direct, guarded, calls)
        finally:
            control.stop(home)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
