"""With this folder on PYTHONPATH, executors miss every tenth acknowledgement of an append.

With PYTHON_BLIND_APPENDS set as well, they append without saying where the log must end.
"""

import itertools
import os
import sys

if "perdure_bus.forkserver" in sys.orig_argv:
    from perdure_bus.inbox import Inbox

    ask, appends = Inbox.ask, itertools.count(1)

    async def ask_lossily(self, subject, body, seconds, headers=None):
        is_append = subject.startswith("oplog.") and os.environ["PERDURE_NATS_USER"] == "executor"
        if is_append and os.environ.get("PYTHON_BLIND_APPENDS"):
            headers = dict(headers)
            del headers["Nats-Expected-Last-Subject-Sequence"]
        reply = await ask(self, subject, body, seconds, headers)
        if is_append and next(appends) % 10 == 0:
            raise TimeoutError
        return reply

    Inbox.ask = ask_lossily
