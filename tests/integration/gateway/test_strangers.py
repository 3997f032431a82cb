"""What someone without a token can make a gateway do."""

import contextlib
import socket

import httpx

from perdure_contracts import limits


def test_wrong_tokens_at_the_sign_in_are_limited_and_the_api_stays_open(gateway):
    # An address of this test's own, so that the others can still sign in.
    transport = httpx.HTTPTransport(local_address="127.0.0.77")
    with httpx.Client(base_url=gateway.url, transport=transport, timeout=None) as stranger:
        tries = range(3 * limits.FAILED_SIGN_INS_A_MINUTE)  # A new minute may begin among them.
        answers = (stranger.post("/auth/sign-in", json={"token": f"guess{n}"}) for n in tries)
        refused = next(answer for answer in answers if answer.status_code != 401)
        assert (refused.status_code, "Too many wrong tokens" in refused.text) == (429, True)
        assert stranger.get("/v1/me", headers={"Authorization": "Bearer guess"}).status_code == 401


def test_headers_without_an_end_are_refused(gateway):
    start = b"GET /healthz HTTP/1.1\r\nPadding: "
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as link:
        link.sendall(start.ljust(limits.GATEWAY_HEAD_BYTES + 1, b"a"))
        with contextlib.closing(link.makefile("rb")) as answer:
            said = answer.read()
    assert said.startswith(b"HTTP/1.1 400")
    assert b"line and headers may take" in said
