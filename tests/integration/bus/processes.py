"""Service processes that are not expected to become ready."""

import contextlib
import os
import ssl
import subprocess
import sys

import httpx

from tests.support.services import free_port

_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # The default takes long to make, at each poll.


class Launched(subprocess.Popen):
    port: int

    def finish(self):
        """The exit status and the log."""
        log = self.communicate(timeout=60)[1]
        return self.returncode, log


@contextlib.contextmanager
def launch(env, *arguments):
    """Run Python with `arguments`, or else the oplog service, and do not wait for it."""
    with free_port() as port:
        env = {"PATH": os.environ["PATH"], "PERDURE_HEALTH_PORT": str(port), **env}
        command = [sys.executable, "-P", *(arguments or ("-m", "perdure_oplog"))]
        with Launched(command, env=env, stderr=subprocess.PIPE, text=True) as process:
            process.port = port
            try:
                yield process
            finally:
                process.kill()


def get(service, path, token=None):
    """The status and text of an answer from the health port. The status is 0 if there is none."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"http://127.0.0.1:{service.port}{path}"
    try:
        response = httpx.get(url, headers=headers, timeout=30, trust_env=False, verify=_NO_TLS)
    except httpx.TransportError:
        return 0, ""
    return response.status_code, response.text
