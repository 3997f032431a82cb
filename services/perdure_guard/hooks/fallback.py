"""A hook's own way to its answer, when the daemon is down or the payload is large."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable

from perdure_guard import starting
from perdure_guard.clients import CLIENTS
from perdure_guard.home import GuardHome
from perdure_guard.hooks import failing, reading
from perdure_guard.hooks.reading import Request


def answer(
    home: GuardHome, head: bytes, payload: bytes, until: float, finish: Callable[[bytes], None]
) -> bytes:
    request = Request.of(head)._replace(payload=payload)
    if request.client not in CLIENTS:
        sys.exit(f"There is no client {request.client!r}. Choose from: {', '.join(CLIENTS)}.")
    late = failing.refused(*reading.unread(request), "that took too long").encode()
    if (left := until - time.monotonic()) <= 0:
        return late
    with contextlib.suppress(OSError):
        starting.start(home)
    watchdog = threading.Timer(left, finish, [late])
    watchdog.daemon = True
    watchdog.start()
    try:
        from perdure_guard.hooks import answering

        return answering.alone(home, request).encode()
    except MemoryError:
        return failing.refused(*reading.unread(request), "memory ran out").encode()
    except Exception as error:  # noqa: BLE001
        # Only our own errors are known not to quote the call.
        why = getattr(error, "detail", None) or f"the guard failed with {type(error).__name__}"
        return failing.by_failure_mode(home, *reading.unread(request), why.rstrip(".")).encode()
    finally:
        watchdog.cancel()
