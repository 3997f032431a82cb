"""The redaction service's models, for those who have no way to NATS."""

from fastapi import Request

from perdure_bus import models, rpc
from perdure_contracts import limits, models_api
from perdure_contracts.endpoints import Nothing
from perdure_contracts.models_api import (
    FindNames,
    Models,
    ModelState,
    Names,
    Score,
    ScoreText,
    Text,
)
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_gateway.access import router_for
from perdure_gateway.bodies import documented_json, read_json
from perdure_gateway.cluster import cluster_of

observe = router_for(Permission.OBSERVE)
use = router_for(Permission.USE_MODELS)

_ABSENT = ModelState(
    state="absent",
    detail="The redaction service is not running. A local stack starts it where "
    "`pip install 'perdure[models]'` was run before `perdure up`.",
)


@observe.get("/v1/models")
async def show_models(request: Request) -> Models:
    """Which models there are, and for one that is not ready, why."""
    try:
        return await rpc.ask(cluster_of(request).nats, models_api.SHOW_MODELS, Nothing())
    except Refusal as refusal:
        if refusal.code is not Code.UNAVAILABLE:
            raise
        return Models(names=_ABSENT, injection=_ABSENT)


@use.post("/v1/models/names", openapi_extra=documented_json(Text))
async def find_names(request: Request) -> Names:
    """Where a text has names, addresses and places. It is read whole, or refused."""
    seconds = limits.MODEL_SECONDS
    given = await read_json(request, Text, limits.MESSAGE_BYTES)
    wanted = FindNames(texts=[given.text], seconds=seconds)
    found = await rpc.ask(
        cluster_of(request).nats, models_api.FIND_NAMES, wanted, timeout=models.with_margin(seconds)
    )
    if (names := found.names[0]) is None:
        detail = f"The model cannot read this text in {seconds} s. Send it in smaller pieces."
        raise Refusal(Code.TOO_LARGE, detail)
    return Names(names=names)


@use.post("/v1/models/injection-score", openapi_extra=documented_json(ScoreText))
async def score_injection(request: Request) -> Score:
    """Score as much of a text as time allows. With no model to read it, the coverage is 0."""
    wanted = await read_json(request, ScoreText, limits.MESSAGE_BYTES)
    return await models.injection_score(cluster_of(request).nats, wanted.text, wanted.seconds)
