"""A real OpenID Connect provider, which demands PKCE, and shares no code with the gateway."""

import contextlib
import json
import secrets
import subprocess
from pathlib import Path

from tests.support.node import node, node_modules
from tests.support.services import free_port

# The first of these that a person is in counts.
ROLES = {"security": "approver", "engineers": "operator"}


@contextlib.contextmanager
def run_provider(public_url):
    """Yields the settings of a gateway at that URL. To a browser, the provider is another site."""
    client = {
        "client_id": "perdure",
        "client_secret": f"{secrets.token_hex()}+/: %",
        "redirect_uris": [f"{public_url}/console/sign-in"],
    }
    with free_port() as port:
        order = {
            "modules": str(node_modules("oidc-provider@9.16.1")),
            "port": port,
            "client": client,
        }
        command = [node(), Path(__file__).with_name("provider.mjs"), json.dumps(order)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider:
            try:
                assert "ready\n" in provider.stdout
                yield {
                    "PERDURE_PUBLIC_URL": public_url,
                    "PERDURE_OIDC_ISSUER": f"http://localhost:{port}",
                    "PERDURE_OIDC_CLIENT_ID": client["client_id"],
                    "PERDURE_OIDC_CLIENT_SECRET": client["client_secret"],
                    "PERDURE_OIDC_ROLES": json.dumps(ROLES),
                }
            finally:
                provider.kill()
