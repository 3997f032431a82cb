"""The providers' own client libraries, through the guard, to mocks on loopback."""

import asyncio
import gzip
import json
import zlib

import anthropic
import httpx2
import openai
import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse

from perdure_contracts import limits
from perdure_guard import routes
from perdure_guard.loopback import upstream as upstream_module
from tests.integration.mcp import provider_answers as answers
from tests.support.certificates import self_signed
from tests.support.mcp.guarding import TOKEN, recorded, served
from tests.support.services import free_port
from tests.support.waiting import eventually

KEY = "a key of no known shape".replace(" ", "-")
HELLO = [{"role": "user", "content": "Hello."}]


def proxy_for(gate, kind, upstream):
    return routes.add(gate.home, routes.Route(kind=kind, upstream=upstream, client="codex"))


def answering(upstream, answer, *, compressed=False):
    """A list is a stream's events."""

    def squeezed(events):
        packer = zlib.compressobj(wbits=31)
        yield from (packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH) for event in events)
        yield packer.flush()

    async def respond(request):
        headers = {"Content-Encoding": "gzip"} if compressed else {}
        if isinstance(answer, list):
            chunks = squeezed(answer) if compressed else answer
            return StreamingResponse(chunks, 200, headers, "text/event-stream")
        body = json.dumps(answer).encode()
        return Response(
            gzip.compress(body) if compressed else body, 200, headers, "application/json"
        )

    upstream.respond = respond


async def exchanges(gate, count=1):
    async def enough():
        found = await recorded(gate, "exchange")
        return len(found) >= count and found

    return await eventually(enough)


def nowhere_in(folder, *secrets):
    stored = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    return not any(secret.encode() in stored for secret in secrets)


def options_for(url):
    http = httpx2.AsyncClient(trust_env=False, verify=False)
    return {"base_url": url, "api_key": KEY, "http_client": http, "max_retries": 0}


async def ask_anthropic(url, streamed):
    async with anthropic.AsyncAnthropic(**options_for(url)) as client:
        asked = {"model": "m", "max_tokens": 9, "messages": HELLO}
        if not streamed:
            return (await client.messages.create(**asked)).content[0].text
        async with client.messages.stream(**asked) as stream:
            return await stream.get_final_text()


async def ask_chat(url, streamed):
    async with openai.AsyncOpenAI(**options_for(url)) as client:
        answer = await client.chat.completions.create(model="m", messages=HELLO, stream=streamed)
        if not streamed:
            return answer.choices[0].message.content
        return "".join([c.delta.content or "" async for chunk in answer for c in chunk.choices])


async def ask_responses(url, streamed):
    async with openai.AsyncOpenAI(**options_for(url)) as client:
        answer = await client.responses.create(model="m", input=HELLO, stream=streamed)
        return ([event async for event in answer][-1].response if streamed else answer).output_text


async def ask_gemini(url, streamed):
    verb = "streamGenerateContent?alt=sse&" if streamed else "generateContent?"
    async with httpx2.AsyncClient(trust_env=False, verify=False) as client:
        asked = {"contents": [{"role": "user", "parts": [{"text": "Hello."}]}]}
        answer = await client.post(f"{url}/v1beta/models/m-1:{verb}key={KEY}", json=asked)
    bodies = [json.loads(text.removeprefix("data: ")) for text in answer.text.split("\n\n") if text]
    return "".join(body["candidates"][0]["content"]["parts"][0].get("text", "") for body in bodies)


APIS = {
    "anthropic": ("anthropic", ask_anthropic, answers.anthropic),
    "chat": ("openai", ask_chat, answers.chat),
    "responses": ("openai", ask_responses, answers.responses),
    "gemini": ("gemini", ask_gemini, answers.gemini),
}
RESULTS = {
    "anthropic": {"messages": [{"role": "user", "content": [{"tool_use_id": "call-1"}]}]},
    "chat": {"messages": [{"role": "assistant"}, {"role": "tool", "tool_call_id": "call-1"}]},
    "responses": {"input": [{"type": "function_call_output", "call_id": "call-1"}]},
    "gemini": {"contents": [{"role": "user", "parts": [{"functionResponse": {"name": "shell"}}]}]},
}


@pytest.mark.parametrize("api", APIS)
async def test_the_client_gets_the_answer_and_the_record_a_redacted_copy_with_its_counts(
    gate, upstream, sightings, web, api
):
    kind, ask, answer = APIS[api]
    url = proxy_for(gate, kind, upstream.url)
    forms = [(streamed, compressed) for streamed in (False, True) for compressed in (False, True)]
    for streamed, compressed in forms:
        answering(upstream, answer(streamed), compressed=compressed)
        assert await ask(url, streamed) == answers.TEXT
        assert KEY in f"{upstream.requests[-1].headers}{upstream.requests[-1].url}"

    tokens = {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 3}
    for entry in await exchanges(gate, len(forms)):
        assert entry["usage"] == {"provider": kind, "model": "m-1"} | tokens
        assert "Hello." in json.dumps(entry["details"]["request"])
        said = entry["details"]["response"]
        assert (said["text"][:14], said["text"][-6:]) == ("Use [REDACTED:", "] now.")
        assert [(tool["name"], tool["args"]) for tool in said["tool_calls"]] == [
            ("shell", answers.ARGS)
        ]
        assert (KEY in json.dumps(entry), TOKEN in json.dumps(entry)) == (False, False)

    answering(upstream, {})
    for _ in range(2):
        await web.post(f"{url}/next", json=RESULTS[api])
    await exchanges(gate, len(forms) + 2)
    assert [(len(each.asked), len(each.answered)) for each in sightings] == [(1, 0)] * 4 + [(0, 1)]
    assert (sightings[-1].client, sightings[-1].answered) == ("codex", sightings[-2].asked)


async def test_traffic_passes_unchanged_and_unbuffered_both_ways(gate, sightings, web):
    heard, first_heard, first_seen = [], asyncio.Event(), asyncio.Event()

    async def provider(scope, receive, send):
        heard.append(scope)
        while (message := await receive())["more_body"] or message["body"]:
            heard.append(message["body"])
            first_heard.set()
            if not message["more_body"]:
                break
        await send({"type": "http.response.start", "status": 207, "headers": [(b"x-id", b"1")]})
        await send({"type": "http.response.body", "body": b"data: {", "more_body": True})
        await first_seen.wait()
        await send({"type": "http.response.body", "body": b"\xff"})

    async def sending():
        yield b'{ "a":'
        await first_heard.wait()
        yield b" 1.50 }"

    async with served(provider) as upstream:
        url = proxy_for(gate, "openai", f"{upstream}/v1") + "/a%2Fb?x=%20"
        headers, got = {"X-Beta": "b", "Accept-Encoding": "br, gzip, zstd"}, b""
        async with web.stream("POST", url, content=sending(), headers=headers) as answer:
            async for chunk in answer.aiter_raw():
                got += chunk
                first_seen.set()

    scope, *body = heard
    assert (scope["raw_path"], scope["query_string"]) == (b"/v1/a%2Fb", b"x=%20")
    assert {(b"x-beta", b"b"), (b"accept-encoding", b"gzip")} <= set(scope["headers"])
    assert b"".join(body) == b'{ "a": 1.50 }'
    assert (answer.status_code, answer.headers["x-id"], got) == (207, "1", b"data: {\xff")
    assert (await exchanges(gate))[0]["redaction"]["absent"] == ["/details/response"]


async def test_a_body_of_too_many_values_passes_and_is_not_read(gate, upstream, web, monkeypatch):
    async def provider(request):
        return JSONResponse({"choices": []})

    monkeypatch.setattr(limits, "JSON_VALUES", 1000)
    upstream.respond = provider
    await web.post(proxy_for(gate, "openai", upstream.url), json={"rows": [0] * 1000})
    assert len(json.loads(upstream.requests[0].content)["rows"]) == 1000
    assert (await exchanges(gate))[0]["redaction"]["absent"] == ["/details/request"]


async def test_an_event_of_too_many_values_is_not_read_either(gate, upstream, web, monkeypatch):
    sent = f': "\n\ndata: {json.dumps({"rows": [0] * 1000})}\n\n'

    async def provider(request):
        return Response(sent, media_type="text/event-stream")

    monkeypatch.setattr(limits, "JSON_VALUES", 1000)
    upstream.respond = provider
    assert (await web.post(proxy_for(gate, "openai", upstream.url), json={"a": 1})).text == sent
    assert (await exchanges(gate))[0]["redaction"]["absent"] == ["/details/response"]


async def test_a_key_that_the_provider_quotes_back_is_not_stored(gate, upstream, web, tmp_path):
    async def respond(request):
        return JSONResponse({"error": {"message": f"{KEY} is wrong."}}, 401)

    upstream.respond = respond
    url = proxy_for(gate, "gemini", upstream.url)
    for sent in ({"params": {"key": KEY}}, {"headers": {"x-goog-api-key": KEY}}):
        assert KEY in (await web.post(f"{url}/v1beta/models", json={}, **sent)).text
    for entry in await exchanges(gate, 2):
        assert entry["outcome"] == "error"
        assert entry["details"]["response"] == {"error": {"message": "[key] is wrong."}}
    assert nowhere_in(tmp_path, KEY)


async def test_a_long_chats_record_grows_in_a_line_and_can_be_put_together(gate, upstream, web):
    answering(upstream, {})
    url, turns, history = proxy_for(gate, "anthropic", upstream.url), 40, []
    for turn in range(turns):
        history += [{"content": f"Turn {turn}. " * 30}, {"content": "yes"}]
        # The start changes each time, and the mark for the provider's cache moves.
        messages = [{"content": f"It is {turn} o'clock."}, *history, {"cache_control": turn}]
        await web.post(url, json={"system": "Be brief. " * 100, "messages": messages})

    found = {
        each["details"]["id"]: each["details"]["request"] for each in await exchanges(gate, turns)
    }
    sizes = [len(json.dumps(request)) for request in found.values()]
    assert sizes[-1] < 1.1 * sizes[1] < sizes[0]

    def whole(request):
        for item in request["messages"]:
            if "same_as" in item:
                yield from list(whole(found[item["same_as"]]))[item["from"] :][: item["count"]]
            else:
                yield item

    assert list(whole(list(found.values())[-1])) == messages


async def test_a_stream_that_the_client_leaves_is_recorded_as_far_as_it_went(gate, upstream, web):
    async def respond(request):
        async def chunks():
            yield answers.anthropic(True)[0]
            await asyncio.Future()

        return StreamingResponse(chunks(), media_type="text/event-stream")

    upstream.respond = respond
    async with web.stream("POST", proxy_for(gate, "anthropic", upstream.url), json={}) as answer:
        await anext(answer.aiter_raw())
    [entry] = await exchanges(gate)
    assert (entry["outcome"], entry["usage"]["input_tokens"]) == ("error", 10)


async def test_a_provider_that_is_down_is_an_error_that_its_library_shows(gate, sightings):
    with free_port() as port, pytest.raises(openai.APIStatusError, match="cannot be reached"):
        await ask_chat(proxy_for(gate, "openai", f"http://127.0.0.1:{port}"), streamed=False)


@pytest.fixture
async def secure(tmp_path, monkeypatch):
    """The URL of an HTTPS server, whose certificate is trusted."""
    certificate, key = self_signed(tmp_path, "provider")
    async with served(Response("hello"), ssl_certfile=certificate, ssl_keyfile=key) as url:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        upstream_module._trust.cache_clear()
        yield url.replace("http", "https")
    upstream_module._trust.cache_clear()


async def test_an_upstreams_certificate_is_checked(gate, sightings, web, secure):
    assert (await web.get(proxy_for(gate, "openai", secure))).text == "hello"
    misnamed = await web.get(proxy_for(gate, "openai", secure.replace("127.0.0.1", "localhost")))
    assert (misnamed.status_code, "CERTIFICATE_VERIFY_FAILED" in misnamed.text) == (502, True)


async def test_https_goes_through_the_machines_proxy(gate, sightings, web, secure, monkeypatch):
    asked = []

    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        far = await asyncio.open_connection("127.0.0.1", int(secure.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far[1]), pump(far[0], writer), return_exceptions=True)

    server = await asyncio.start_server(tunnel, "127.0.0.1")
    port = server.sockets[0].getsockname()[1]
    monkeypatch.setenv("https_proxy", f"http://ann:pw@127.0.0.1:{port}")
    monkeypatch.setenv("no_proxy", "")
    # A test has only loopback, which is otherwise never proxied.
    monkeypatch.setattr(upstream_module, "is_loopback", lambda url: False)
    assert (await web.get(proxy_for(gate, "openai", secure))).text == "hello"
    server.close()
    assert asked[0].startswith(b"CONNECT %s " % secure.removeprefix("https://").encode())
    assert b"proxy-authorization: Basic YW5uOnB3" in asked[0]
