"""All that a machine's credential can do. Which machine it is comes from the credential alone."""

import asyncio
import re
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Query, Request
from starlette.requests import ClientDisconnect

from perdure_bus import models, rpc
from perdure_contracts import holds, limits, machines, record_api
from perdure_contracts.base import Contract, now
from perdure_contracts.holds import HoldId, HoldRequest, HoldState
from perdure_contracts.machines import (
    ENROLMENT_PATH,
    GUARD_PATH,
    GuardHold,
    Joining,
    PolicyNews,
    Report,
    Upload,
    Welcome,
)
from perdure_contracts.models_api import Score, ScoreText
from perdure_contracts.policy import Lockdown
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.access import machine_of, open_router
from perdure_gateway.bodies import JSON, documented_body, read_json
from perdure_gateway.cluster import cluster_of

guards = open_router()
"""The door lets nobody but a machine as far as these."""

Sequence = Annotated[int, Query(ge=0, lt=2**53)]
Wait = Annotated[float, Query(ge=0, le=limits.LONG_POLL_SECONDS)]


def _documented(body: type[Contract] | None = None) -> dict[str, Any]:
    """Only the guard is meant to call these, so a body is named and not spelt out."""
    security = {"security": [{"token": ["machine"]}]}
    if body is None:
        return security
    schema = {"type": "object", "description": f"{body.__module__}.{body.__name__}"}
    return security | documented_body(JSON, schema, required=True)


@guards.post(ENROLMENT_PATH, openapi_extra=_documented(Joining))
async def enrol_guard(request: Request) -> Welcome:
    """Use an enrolment token up. The same request may be sent again."""
    cluster = cluster_of(request)
    policy_key, joining = cluster.relay.public_key, await read_json(request, Joining)
    receipt = await cluster.machines.enrol(machine_of(request), joining)
    redaction_key = cluster.redaction_key.get_secret_value()
    return Welcome(policy_key=policy_key, redaction_key=redaction_key, receipt=receipt)


@guards.delete(ENROLMENT_PATH, status_code=HTTPStatus.NO_CONTENT, openapi_extra=_documented())
async def leave_workspace(request: Request) -> None:
    """Revoke this machine's own credential and key."""
    name = machine_of(request).name
    await cluster_of(request).machines.end(name, machines.credential_of(name))


@guards.get(f"{GUARD_PATH}/policy", openapi_extra=_documented())
async def follow_policy(request: Request, after: Sequence = 0, wait: Wait = 0) -> PolicyNews:
    """The signed rules and settings, and the measures on this machine and its sessions."""
    followers = cluster_of(request).followers
    news = asyncio.create_task(followers.news(machine_of(request).name, after, wait))
    hanging_up = asyncio.create_task(_until_gone(request))
    try:
        await asyncio.wait([news, hanging_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        news.cancel()
        hanging_up.cancel()
    if not news.done():
        await asyncio.wait([news])
        raise ClientDisconnect
    return news.result()


@guards.post(
    f"{GUARD_PATH}/lockdowns",
    status_code=HTTPStatus.NO_CONTENT,
    openapi_extra=_documented(Lockdown),
)
async def report_lockdown(request: Request) -> None:
    """Store that a rule has locked down one of this machine's sessions."""
    lockdown = await read_json(request, Lockdown, limits.LOCKDOWN_BYTES)
    _demand_own_session(request, lockdown.session)
    await cluster_of(request).relay.lock_down(machine_of(request).name, lockdown)


@guards.post(f"{GUARD_PATH}/entries", openapi_extra=_documented(Upload))
async def upload_entries(request: Request) -> record_api.Receipt:
    """Record a run of this machine's signed entries, and prove that the record has only grown."""
    machine, upload = machine_of(request), await read_json(request, Upload, limits.MESSAGE_BYTES)
    submission = record_api.Submission(machine=machine.name, log=machine.log or "", **dict(upload))
    timeout = limits.REQUEST_SECONDS + limits.NAMES_SECONDS
    return await rpc.ask(cluster_of(request).nats, record_api.SUBMIT, submission, timeout=timeout)


@guards.put(
    f"{GUARD_PATH}/report", status_code=HTTPStatus.NO_CONTENT, openapi_extra=_documented(Report)
)
async def report_on_machine(request: Request) -> None:
    """Say how this machine is."""
    report = await read_json(request, Report, limits.REPORT_BYTES)
    await cluster_of(request).machines.hear(machine_of(request), report)


@guards.post(f"{GUARD_PATH}/holds", openapi_extra=_documented(GuardHold))
async def hold_call(request: Request) -> HoldState:
    """Hold a call of one of this machine's sessions, or wait on its hold."""
    cluster, machine = cluster_of(request), machine_of(request).name
    asked = await read_json(request, GuardHold, limits.VALUE_BYTES)
    call = asked.call.model_copy(update={"args": {}})
    _demand_own_session(request, call.session.id)
    if call.source == "agent" or call.machine.name != machine:
        detail = f"A call that \"{machine}\" holds must be that machine's, and no durable agent's."
        raise Refusal(Code.FORBIDDEN, detail)
    until = min(now() + asked.terms.until - asked.sent_at, limits.LAST_INSTANT)
    hold = HoldRequest(
        id=await asyncio.to_thread(holds.hold_id, call, asked.args),
        call=call,
        args=await cluster.storage.blobs.payload(asked.args),
        credential=machines.credential_of(machine),
        terms=asked.terms.model_copy(update={"until": max(until, 0)}),
        wait=asked.wait,
        waiter=asked.waiter,
        joined=asked.joined,
    )
    return await rpc.ask(cluster.nats, holds.OPEN, hold, timeout=hold.wait + limits.REQUEST_SECONDS)


@guards.delete(
    f"{GUARD_PATH}/holds/{{hold}}", status_code=HTTPStatus.NO_CONTENT, openapi_extra=_documented()
)
async def withdraw_call(request: Request, hold: str) -> None:
    """Give up a call that this machine holds."""
    nats, ours = cluster_of(request).nats, machines.credential_of(machine_of(request).name)
    found = re.fullmatch(holds.ID, hold) and await rpc.ask(nats, holds.SHOW, HoldId(id=hold))
    if not found or found.credential != ours:
        raise Refusal(Code.NOT_FOUND, "This machine has no such hold.")
    await rpc.ask(nats, holds.WITHDRAW, HoldId(id=hold))


@guards.post(f"{GUARD_PATH}/injection-score", openapi_extra=_documented(ScoreText))
async def score_result(request: Request) -> Score:
    """Score as much of a result as time allows."""
    wanted = await read_json(request, ScoreText, limits.MESSAGE_BYTES)
    return await models.injection_score(cluster_of(request).nats, wanted.text, wanted.seconds)


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _demand_own_session(request: Request, session: str) -> None:
    if not session.startswith(prefix := f"{machine_of(request).name}:"):
        detail = f"A machine speaks only for its own sessions, whose ids begin with {prefix}"
        raise Refusal(Code.FORBIDDEN, detail)
