import asyncio
import ctypes
import json
import os
import socket
import subprocess
from typing import Any

import perdure


def tell(port, what):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(json.dumps([what, perdure.idempotency_key()]).encode() + b"\n")
        return int(connection.makefile().readline())


def go_wrong(how):
    if how == "exit":
        os._exit(7)
    if how == "segfault":
        ctypes.string_at(0)
    hoard = []
    while how == "eat":
        hoard.append(bytes(32 << 20))  # Untouched, so that it is quick on a busy machine too.
    while how == "spin":
        pass


@perdure.tool
async def report(port: int, what: str) -> str:
    await asyncio.to_thread(tell, port, what)
    return what.upper()


@perdure.tool
def report_blocking(port: int, what: str) -> int:
    return tell(port, what)


@perdure.tool(at_most_once=True)
def report_once(port: int, what: str) -> int:
    return tell(port, what)


@perdure.tool(retry=perdure.Retry(attempts=3, first_wait=0.01))
def flaky(port: int, what: str, failures: int) -> int:
    if (count := tell(port, what)) <= failures:
        raise ConnectionError(f"failure {count}")
    return count


@perdure.tool(retry=perdure.Retry(attempts=3, first_wait=0.01))
def guarded(port: int, what: str, allowed_times: int) -> int:
    return tell(port, what)


@perdure.middleware("ask-outside")
async def ask_outside(call, underlying):
    asked = await asyncio.to_thread(tell, call.args["port"], f"may {call.args['what']}")
    if asked > call.args["allowed_times"]:
        raise perdure.Denied("No more.")
    return await underlying(call)


@perdure.tool
async def echo(value: Any) -> Any:
    return value


@perdure.tool
async def unlisted() -> None:
    raise AssertionError("No card grants this tool.")


@perdure.tool
async def fail(how: str) -> int:
    class NeedsArguments(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{code} {reason}")

    if how == "raise":
        raise NeedsArguments(418, "teapot")
    return object()


@perdure.tool
async def misbehave(how: str) -> None:
    go_wrong(how)


@perdure.tool(timeout=0.5)
def misbehave_briefly(how: str) -> None:
    go_wrong(how)


@perdure.tool
def peek(path: str) -> str:
    with open(path) as file:
        return file.read()


@perdure.tool
def append(path: str, text: str, port: int = 0, then_fail: bool = False) -> str:
    with perdure.path(path).open("a") as file:
        file.write(text)
    if port:
        tell(port, text)
    if then_fail:
        raise ValueError("after the write")
    return perdure.path(path).read_text()


@perdure.tool
def shell(script: str) -> str:
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def wrapping(name):
    @perdure.middleware(name)
    async def wrap(call, underlying):
        if call.tool.name != "echo":
            return await underlying(call)
        result = await underlying(call.with_args(value=f"{call.args['value']} >{name}"))
        return f"{result} <{name}:{call.session.id.split('/')[1]}"

    return wrap


outer, inner = wrapping("outer"), wrapping("inner")
