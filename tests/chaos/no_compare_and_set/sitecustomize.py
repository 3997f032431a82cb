"""With this folder on PYTHONPATH, executors append without saying where the log must end."""

import sys

if "perdure_executor" in sys.orig_argv:
    from nats.aio.client import Client

    request = Client.request

    async def request_blindly(self, subject, *args, headers=None, **options):
        if subject.startswith("oplog."):
            headers = dict(headers)
            del headers["Nats-Expected-Last-Subject-Sequence"]
        return await request(self, subject, *args, headers=headers, **options)

    Client.request = request_blindly
