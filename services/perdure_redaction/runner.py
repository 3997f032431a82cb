"""One model's life: loaded in the background, run on a thread of its own, with a bounded queue."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import tenacity
from prometheus_client import Counter, Gauge

from perdure_contracts import limits
from perdure_contracts.models_api import ModelState
from perdure_contracts.problems import Code, Refusal

log = logging.getLogger(__name__)

Model = TypeVar("Model")
T = TypeVar("T")

_READY = Gauge("perdure_model_ready", "1 while the model is loaded.", ["model"])
_BUSY = Counter("perdure_model_seconds", "Time that the model has spent reading.", ["model"])


class CannotLoad(Exception):
    """Its text names the cause and the fix."""


class Runner(Generic[Model]):
    def __init__(
        self, job: str, source: str, load: Callable[[str], Model], *, to_turn_on: str
    ) -> None:
        self._job, self._load = job, load
        self._off = self.state = ModelState(state="off", model=source, detail=to_turn_on)
        self._model: Model | None = None
        self._loading: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, f"{job}-model")
        self._open = 0
        _READY.labels(job).set_function(lambda: self._model is not None)

    def turn(self, *, on: bool) -> None:
        if on and self._loading is None:
            self.state = ModelState(state="loading", model=self._off.model)
            self._loading = asyncio.create_task(self._keep_loading())
        elif not on and self._loading is not None:
            self._loading.cancel()
            self.state, self._model, self._loading = self._off, None, None

    def close(self) -> None:
        self.turn(on=False)
        self._thread.shutdown(wait=False, cancel_futures=True)

    def describe(self) -> str:
        return self.state.sentence(self._job)

    @contextlib.contextmanager
    def admitted(self) -> Iterator[Model]:
        """A place for one request, or a refusal at once."""
        if self._model is None:
            raise Refusal(Code.UNAVAILABLE, self.describe())
        if self._open >= limits.MODEL_REQUESTS:
            raise self.behind()
        self._open += 1
        try:
            yield self._model
        finally:
            self._open -= 1

    def behind(self) -> Refusal:
        return Refusal(
            Code.OVERLOADED,
            f"The {self._job} model is behind. Try again later, or give the redaction service more "
            "replicas or PERDURE_MODEL_THREADS.",
        )

    async def steps(self, work: Iterator[T]) -> AsyncIterator[T]:
        """Open requests take turns, a step at a time, so a long text holds up no short one."""

        def step() -> T | None:
            began = time.monotonic()
            done = next(work, None)
            _BUSY.labels(self._job).inc(time.monotonic() - began)
            return done

        while (done := await asyncio.wrap_future(self._thread.submit(step))) is not None:
            yield done

    async def _keep_loading(self) -> None:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Exception),
            wait=tenacity.wait_exponential(multiplier=5, max=limits.MODEL_RETRY_SECONDS),
            before_sleep=self._note_failure,
        )
        self._model = await retrying(self._load_aside)
        self.state = ModelState(state="ready", model=self._off.model)
        log.info("%s", self.describe())

    async def _load_aside(self) -> Model:
        """On a thread that nobody waits for at exit, since a download cannot be interrupted."""
        loaded: Future[Model] = Future()
        loaded.set_running_or_notify_cancel()

        def load() -> None:
            try:
                loaded.set_result(self._load(self._off.model))
            except Exception as error:  # noqa: BLE001 - it is raised in whoever waits
                loaded.set_exception(error)

        threading.Thread(target=load, daemon=True).start()
        return await asyncio.wrap_future(loaded)

    def _note_failure(self, attempt: tenacity.RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        foreseen = isinstance(error, CannotLoad)
        detail = (
            str(error) if foreseen else f"It met {type(error).__name__}. See the service's log."
        )
        failed = ModelState(state="failed", model=self._off.model, detail=detail)
        if self.state != failed:
            self.state = failed
            log.error("%s", self.describe(), exc_info=None if foreseen else error)
