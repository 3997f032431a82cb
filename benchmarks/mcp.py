"""What the guard adds to an MCP tool call, beside the same server called directly.

The daemon stands alone with the starter rules, and records each call and its result. The server
does no work. Direct and guarded calls take turns, with a pause between them as an agent leaves.
"""

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from perdure_gate.starter import STARTER_RULES
from perdure_guard import control, routes
from perdure_guard.home import GuardHome

Ask = Callable[[bytes], bytes]

RESULT = {"content": [{"type": "text", "text": "A line of a file. " * 12}]}
PAUSE_SECONDS = 0.003
WARMING_CALLS = 10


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
    return [sys.executable, "-m", "benchmarks.mcp", "--serve", str(descriptor)]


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


def guards_cpu_seconds(home: GuardHome) -> float:
    """Of the daemon and of any wrapper. It says more than the clock does on a busy machine."""
    wrappers = [p for p in psutil.Process().children() if "perdure_guard.mcp" in p.cmdline()]
    daemon = psutil.Process(int(Path(home.pid).read_text()))
    return sum(sum(process.cpu_times()[:2]) for process in (daemon, *wrappers))


def compare(name: str, direct: Ask, guarded: Ask, calls: int) -> None:
    times: dict[Ask, list[float]] = {direct: [], guarded: []}
    for number in range(-WARMING_CALLS, calls):
        if number == 0:
            times, cpu = {direct: [], guarded: []}, guards_cpu_seconds(GuardHome())
        params = {"name": "read_text_file", "arguments": {"path": f"/work/notes/{number}.txt"}}
        request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        sent = json.dumps(request).encode()
        for ask, taken in times.items():
            time.sleep(PAUSE_SECONDS)
            began = time.perf_counter()
            got = ask(sent)
            taken.append(1000 * (time.perf_counter() - began))
            assert json.loads(got)["result"] == RESULT
    alone, through = (statistics.median(taken) for taken in times.values())
    slowest = statistics.quantiles(times[guarded], n=100)[-1]
    least = min(times[guarded]) - min(times[direct])
    cpu = 1000 * (guards_cpu_seconds(GuardHome()) - cpu) / calls
    print(
        f"{name}: direct {alone:.2f} ms, guarded {through:.2f} ms (p99 {slowest:.1f} ms), "
        f"added {through - alone:.2f} ms, at least {least:.2f} ms; "
        f"the guard's CPU, with recording and signing, {cpu:.2f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve is not None:
        serve(options.serve)
        return

    with tempfile.TemporaryDirectory() as folder:
        os.environ["PERDURE_HOME"] = folder
        home, rules = GuardHome(), Path(folder, "rules.yaml")
        rules.write_bytes(STARTER_RULES)
        control.start(home, rules=str(rules))

        def route_to(url: str) -> str:
            return routes.add(home, routes.Route(kind="mcp", name="files", upstream=url))

        try:
            wrap = [sys.executable, "-m", "perdure_cli", "mcp", "wrap", "--", *server()]
            with over_stdio(server()) as direct, over_stdio(wrap) as guarded:
                compare("stdio", direct, guarded, options.calls)
            with over_http(str) as direct, over_http(route_to) as guarded:
                compare("HTTP", direct, guarded, options.calls)
        finally:
            control.stop(home)


if __name__ == "__main__":
    main()
