"""The redaction service's settings and wiring."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial

from pydantic import Field

from perdure_bus import rpc
from perdure_bus.policy import PolicyFollower, Unusable
from perdure_bus.service import Service
from perdure_bus.settings import ServiceSettings
from perdure_bus.storage import Storage
from perdure_contracts import limits, models_api
from perdure_contracts.endpoints import Nothing
from perdure_contracts.models_api import Models
from perdure_redaction import injection, pretrained
from perdure_redaction.names import Reader
from perdure_redaction.runner import Runner

OFF = "off"


class Settings(ServiceSettings):
    policy_public_key: str | None = None
    names_model: str = "dslim/distilbert-NER"
    """A name on the Hugging Face hub, a folder, or `off`."""
    injection_model: str = "protectai/deberta-v3-base-prompt-injection-v2"
    injection_label: str = "INJECTION"
    """The label whose probability is the score."""
    model_threads: int = Field(default=1, ge=1)
    """For each model."""


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    settings, threads = service.settings, service.settings.model_threads
    tagger = Runner(
        "names",
        settings.names_model,
        partial(pretrained.tagger, threads=threads),
        to_turn_on="Set PERDURE_NAMES_MODEL to a model, or unset it.",
    )
    classifier = Runner(
        "injection",
        settings.injection_model,
        partial(pretrained.classifier, label=settings.injection_label, threads=threads),
        to_turn_on="Turn it on with `perdure settings set --injection-score on`.",
    )
    follower = PolicyFollower(await Storage.open(service.nats), settings.policy_public_key)

    async def follow_settings() -> None:
        while True:
            with contextlib.suppress(Unusable):  # It is logged, and may be put right.
                classifier.turn(on=(await follower.current()).settings.injection_score)
            await asyncio.sleep(limits.POLICY_POLL_SECONDS)

    async def show(_: Nothing) -> Models:
        return Models(names=tagger.state, injection=classifier.state)

    rpc.answer(service.broker, models_api.FIND_NAMES, Reader(tagger).find)
    rpc.answer(service.broker, models_api.SCORE, partial(injection.score, classifier))
    rpc.answer(service.broker, models_api.SHOW_MODELS, show)
    # It is ready without its models, so that no stack waits for a download or fails with one.
    service.readiness.append(lambda: follower.fault)
    service.remarks.extend((tagger.describe, classifier.describe))
    service.spawn(follow_settings())
    with contextlib.closing(tagger), contextlib.closing(classifier):
        tagger.turn(on=settings.names_model != OFF)
        await service.broker.start()
        yield
