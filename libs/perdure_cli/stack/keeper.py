"""Keeping one program running."""

import logging
import signal
import threading
import time
from collections.abc import Callable

import tenacity

from perdure_cli.stack.program import Program, StartFailed, describe_exit
from perdure_contracts import limits

log = logging.getLogger(__name__)

_GIVE_UP = tenacity.stop_after_attempt(limits.FAILED_STARTS) | tenacity.stop_after_delay(
    limits.PROCESS_START_SECONDS
)


class Keeper(threading.Thread):
    """Until `established` is set, a program that keeps failing is given up. After it, never."""

    def __init__(
        self,
        program: Program,
        established: threading.Event,
        stopping: threading.Event,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__(name=program.name, daemon=True)
        self.program = program
        self.ready = False
        self.failure = ""
        self._established = established
        self._stopping = stopping
        self._on_change = on_change

    def run(self) -> None:
        retrying = tenacity.Retrying(
            wait=tenacity.wait_exponential(multiplier=0.05, max=limits.RESTART_WAIT_SECONDS),
            stop=lambda state: not self._established.is_set() and _GIVE_UP(state),
            sleep=self._sleep,
            before_sleep=self._report,
            reraise=True,
        )
        try:
            # A steady run ends one round of retries, so the next death starts with no back-off.
            while not self._stopping.is_set():
                retrying(self._run_once)
        except Exception as error:  # noqa: BLE001 - the supervisor reports it, and stops
            self.failure = str(error) or repr(error)
            self._on_change()

    def finish(self) -> None:
        """Stop the program for good. `stopping` must be set."""
        # More than once, if this thread was about to start it.
        while True:
            self.program.stop()
            self.join(0.1)
            if not self.is_alive():
                return

    def _run_once(self) -> None:
        if self._stopping.is_set():
            return
        self.program.start()
        log.info("%s is ready", self.name)
        self.ready, since = True, time.monotonic()
        self._on_change()
        status = self.program.wait()
        self.ready = False
        self._on_change()
        if self._stopping.is_set():
            return
        ending = describe_exit(status)
        # SIGKILL comes from outside, and is no sign that the next start will fail too.
        if status != -signal.SIGKILL and time.monotonic() - since < limits.STEADY_SECONDS:
            raise StartFailed(self.program, f"{ending} just after it started")
        log.warning("%s %s", self.name, ending)

    def _sleep(self, seconds: float) -> None:
        self._stopping.wait(seconds)

    def _report(self, state: tenacity.RetryCallState) -> None:
        if state.outcome and not self._stopping.is_set():
            log.warning("%s", state.outcome.exception())
