"""The world outside: a server that writes down every effect that a tool reports, repeats too.

A tool sends one line and waits for one byte. An empty line asks for all lines so far. This file
also runs alone, in a pod, so it imports only the standard library.
"""

import asyncio
import contextlib
import sys

# Long enough that faults often fall between an effect and its End.
_ANSWER_SECONDS = 0.03


async def open_ledger(host: str, port: int = 0) -> asyncio.Server:
    lines: list[bytes] = []

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            line = await reader.readline()
            if line == b"\n":
                writer.write(b"".join(lines) + b"\n")
            elif line.endswith(b"\n"):
                lines.append(line)
                await asyncio.sleep(_ANSWER_SECONDS)
                writer.write(b"\n")
            await writer.drain()

    return await asyncio.start_server(serve, host, port)


async def read_ledger(host: str, port: int) -> list[bytes]:
    reader, writer = await asyncio.open_connection(host, port)
    with contextlib.closing(writer):
        writer.write(b"\n")
        lines = []
        while (line := await reader.readuntil()) != b"\n":
            lines.append(line)
        return lines


async def _serve_alone(port: int) -> None:
    await (await open_ledger("", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve_alone(int(sys.argv[1])))
