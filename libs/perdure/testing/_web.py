"""HTTP requests that an executor would make. Here the test's handler answers them."""

import asyncio
import concurrent.futures
import contextvars
import inspect
from typing import TYPE_CHECKING

import httpx

from perdure._hosting import results, web
from perdure.testing._context import CallContext
from perdure.testing._gate import Gate
from perdure_contracts.manifest import Authority
from perdure_contracts.payloads import Result
from perdure_contracts.secrets import SecretAccess
from perdure_contracts.web import HttpRequest, HttpResponse
from perdure_gate.cards import Request
from perdure_gate.cards.hosts import endpoint
from perdure_replay import judged_as

if TYPE_CHECKING:
    from perdure.testing._world import World


async def call_http(context: CallContext) -> Result:
    request = web.request_of(context.caller.copy, context.call.start.index)
    assert request
    gate = Gate(context, judged_as.HTTP, judged_as.http_args(request))
    if refusal := await gate.let_through(may_have_run=context.tried):
        return refusal
    url = httpx.URL(request.url)
    port = url.port or (443 if url.scheme == "https" else 80)
    context.check(Request("network", "connect", endpoint(url.raw_host.decode(), port)))
    for name in request.secret_names():
        context.check(Request("secret", "hold", name))
    if not request.header("idempotency-key"):
        request.headers.append(("Idempotency-Key", context.idempotency_key))
    context.begin_attempt()
    with context.attempting():
        return await gate.screen(await Courier(context.caller.world).fetch(request))


class Courier:
    def __init__(self, world: "World") -> None:
        self._handler = world.fakes.http

    async def fetch(self, request: HttpRequest) -> Result:
        # In a context of its own, so that the handler's requests are not taken for a tool's.
        return await asyncio.create_task(self._answer(request), context=contextvars.Context())

    def fetch_blocking(self, request: HttpRequest) -> Result:
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._answer(request)).result()

    async def _answer(self, request: HttpRequest) -> Result:
        if self._handler is None:
            reason = (
                f"A test sends nothing out, and nothing answers {request.method} {request.url}. "
                "Give it a handler, with app.fake_http(handler)."
            )
            return Result.failed("denied", "Denied", reason)
        headers = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in request.headers]
        sent = httpx.Request(request.method, request.url, headers=headers, content=request.body)
        try:
            async with asyncio.timeout(request.timeouts.read):
                answer = self._handler(sent)
                response = await answer if inspect.isawaitable(answer) else answer
                if not hasattr(response, "aread"):
                    kind = type(response).__name__
                    raise TypeError(f"The fake_http handler gave a {kind}. Give an httpx.Response.")
                body = await response.aread()
        except TimeoutError:
            return Result.failed("error", "ReadTimeout", "The handler did not answer in time.")
        except httpx.RequestError as error:
            return Result(outcome="error", error=results.failure(error))
        return HttpResponse.of(
            response.status_code, response.headers.multi_items(), body
        ).as_result()


def secrets_for(world: "World", authority: Authority) -> SecretAccess:
    revealable, values = authority.secret_keys_revealable, world.fakes.secrets
    return SecretAccess(
        held=authority.secret_keys_readable + revealable,
        values={name: values[name] for name in revealable if name in values},
        withheld={
            name: f'The secret "{name}" has no value. Give it one, with app.fake_secret.'
            for name in revealable
            if name not in values
        },
    )
