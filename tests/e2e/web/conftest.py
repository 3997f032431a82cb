import gzip

import pytest

from tests.support.apps import APPS
from tests.support.stack import stack_factory
from tests.support.websites import Answer, as_json, run_site


@pytest.fixture(scope="package")
def stack():
    """These tests kill its executor, and search all its files, one test at a time."""
    with stack_factory() as new_stack:
        stack = new_stack()
        stack.cli("deploy", APPS / "surfer")
        yield stack


@pytest.fixture
def surfer(remote):
    return remote.agent("surfer/Surfer")


@pytest.fixture
def kill_executor(stack):
    return lambda: stack.restart("executor")


def _echo(visit):
    seen = {"target": visit.target, "headers": visit.headers, "body": visit.body.decode()}
    return as_json(seen, headers=[("Seen", visit.headers.get("authorization", "nothing").encode())])


PAGES = {
    "/echo": _echo,
    "/packed": lambda v: Answer(gzip.compress(_echo(v).body), 200, [("Content-Encoding", "gzip")]),
    "/huge": lambda v: Answer(
        gzip.compress(bytes(65 << 20), 1), 200, [("Content-Encoding", "gzip")]
    ),
    "/bytes": lambda v: Answer(b"\xff\x00\xfe", 418, [("Set-Cookie", "visitor=1")]),
    "/redirect": lambda v: Answer(b"", 307, [("Location", v.query["to"])]),
    "/cut": lambda v: Answer([b"half", None]),
    "/lines": lambda v: Answer([b"one\n", f"two {v.headers.get('who')}\n".encode()]),
    "/upload": lambda v: Answer(b"stored"),
    "/chat": lambda v: Answer(b"And then some more. " * 15),
}


@pytest.fixture
async def site():
    async with run_site(lambda visit: PAGES[visit.path](visit)) as server:
        yield server


@pytest.fixture
async def other_site():
    async with run_site(_echo) as server:
        yield server
