"""Signed URLs that complete one promise of one agent, for callers who have no token."""

import base64
import hmac

from pydantic import ValidationError

from perdure_contracts.base import Contract
from perdure_contracts.problems import Code, Refusal

WEBHOOK_PATH = "/webhooks/"


class Webhook(Contract):
    agent: str
    born: int
    """The index at which the agent was created, so that a later one of its name is not meant."""
    promise: str

    def token(self, key: str) -> str:
        claims = _encode(self.model_dump_json().encode())
        return f"{claims}.{_signature(claims, key)}"

    @staticmethod
    def verified(token: str, key: str) -> "Webhook":
        claims, _, signature = token.partition(".")
        try:
            if token.isascii() and hmac.compare_digest(signature, _signature(claims, key)):
                return Webhook.model_validate_json(base64.urlsafe_b64decode(claims + "=="))
        except ValidationError:
            pass
        raise Refusal(Code.FORBIDDEN, "This webhook's signature is wrong. Use the URL unchanged.")


def _signature(claims: str, key: str) -> str:
    return _encode(hmac.digest(key.encode(), f"webhook 1 {claims}".encode(), "sha256"))


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
