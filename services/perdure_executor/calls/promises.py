"""Awaiting a promise, and asking for its webhook."""

import json

from perdure_contracts.payloads import Result
from perdure_contracts.problems import Refusal
from perdure_executor.calls.context import CallContext


async def await_promise(context: CallContext) -> Result:
    promises = context.journal.state.promises
    assert context.call.promise is not None
    while context.call.promise not in promises:
        await context.nudged.wait()
        context.nudged.clear()
    return Result.ok(promises[context.call.promise])


async def sign_webhook(context: CallContext) -> Result:
    journal = context.journal
    name = json.loads(await journal.text(context.call.start.args))["name"]
    try:
        url = context.caller.node.settings.webhook_url(journal.agent, journal.state.born, name)
    except Refusal as refusal:
        return Result.failed("error", "NoWebhooks", refusal.detail)
    return Result.ok(json.dumps(url))
