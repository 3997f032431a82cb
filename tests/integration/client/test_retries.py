"""The client against a server that fails as it is told to."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tenacity

import perdure
from perdure import _connection
from perdure_contracts import limits
from perdure_contracts.local import CONNECTION_FILE, Connection
from tests.support.services import free_port

AGENT = "shop/Cart/c1"
DROP = None
DONE = (200, {}, {"result": 7})


def problem(status, code, **headers):
    document = {"type": "t", "title": "t", "status": status, "code": code, "detail": f"Is {code}."}
    return status, headers, document


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers["Idempotency-Key"]))
        step = self.server.script.pop(0)
        if answer := step() if callable(step) else step:
            status, headers, body = answer
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST


@pytest.fixture
def scripted():
    with contextlib.ExitStack() as cleanup:

        def serve(*script):
            server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.script, server.seen = list(script), []
            server.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            cleanup.callback(server.shutdown)
            return server

        yield serve


async def invoke(url=None, token="token"):
    async with perdure.connect(url, token) as client:
        return await client.invoke(AGENT, "add")


async def test_faults_are_retried_under_one_key(scripted):
    server = scripted(DROP, problem(503, "unavailable"), problem(429, "overloaded"), DONE)
    assert await invoke(server.url) == 7
    assert len(server.seen) == 4
    [key] = {key for *_, key in server.seen}
    assert key


async def test_retry_after_is_honoured(scripted, monkeypatch):
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    retrying = tenacity.AsyncRetrying
    monkeypatch.setattr(
        _connection.tenacity, "AsyncRetrying", lambda **options: retrying(sleep=note, **options)
    )
    assert await invoke(scripted(problem(429, "overloaded", Retry_After="9"), DONE).url) == 7
    assert pauses == [pytest.approx(9.5, abs=0.5)]


async def test_retries_end_with_the_gateways_own_words(scripted):
    too_long = str(limits.CLIENT_RETRY_SECONDS)
    with pytest.raises(perdure.RequestError, match="Is overloaded") as caught:
        await invoke(scripted(problem(429, "overloaded", Retry_After=too_long)).url)
    assert caught.value.code == "overloaded"


async def test_a_refusal_is_not_retried(scripted):
    server = scripted(problem(422, "invalid"), DONE)
    with pytest.raises(perdure.RequestError, match="Is invalid"):
        await invoke(server.url)
    assert len(server.seen) == 1


async def test_a_long_invocation_is_polled_and_not_sent_again(scripted):
    accepted = (202, {}, {"agent": AGENT, "key": "k"})
    server = scripted(accepted, accepted, DROP, DONE)
    assert await invoke(server.url) == 7
    assert [method for method, *_ in server.seen] == ["POST", "GET", "GET", "GET"]


async def test_a_stack_that_was_never_reached_is_not_waited_for():
    with (
        free_port() as port,
        pytest.raises(perdure.RequestError, match="run `perdure up`") as caught,
    ):
        await invoke(f"http://127.0.0.1:{port}")
    assert caught.value.code == "unreachable"


async def test_a_page_from_some_other_server_is_not_taken_for_a_result(scripted):
    server = scripted((200, {"Content-Type": "text/html"}, "Sign in"))
    with pytest.raises(perdure.RequestError, match="not as a perdure gateway does"):
        await invoke(server.url)


async def test_loopback_is_not_reached_through_the_environments_proxy(scripted, monkeypatch):
    proxy = scripted((200, {}, {"result": "through the proxy"}))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    assert await invoke(scripted(DONE).url) == 7


async def test_the_local_stack_is_followed_to_a_new_port(scripted, tmp_path, monkeypatch):
    def announce(server):
        connection = Connection(url=server.url, token="token")
        (tmp_path / CONNECTION_FILE).write_text(connection.model_dump_json())

    monkeypatch.setenv("PERDURE_HOME", str(tmp_path))
    announce(scripted(lambda: announce(scripted(DONE))))
    assert await invoke(token=None) == 7
