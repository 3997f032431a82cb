"""With this folder on PYTHONPATH, executors miss every tenth acknowledgement of an append.

With PYTHON_BLIND_APPENDS set as well, they append without saying where the log must end.
"""

import itertools
import os
import sys

if "perdure_bus.forkserver" in sys.orig_argv:
    from nats.aio.client import Client

    request, appends = Client.request, itertools.count(1)

    async def request_lossily(self, subject, *args, headers=None, **options):
        is_append = subject.startswith("oplog.") and os.environ["PERDURE_NATS_USER"] == "executor"
        if is_append and os.environ.get("PYTHON_BLIND_APPENDS"):
            headers = dict(headers)
            del headers["Nats-Expected-Last-Subject-Sequence"]
        reply = await request(self, subject, *args, headers=headers, **options)
        if is_append and next(appends) % 10 == 0:
            raise TimeoutError
        return reply

    Client.request = request_lossily
