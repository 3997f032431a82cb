"""The reviewer service's settings."""

import base64
import binascii

from pydantic import Field, HttpUrl, Secret, SecretStr, field_validator

from perdure_bus.settings import ServiceSettings
from perdure_reviewer.announcements import Format

_KEY_PREFIX = "whsec_"


class Settings(ServiceSettings):
    hold_webhook_url: Secret[HttpUrl] | None = None
    hold_webhook_format: Format = "json"
    hold_webhook_key: SecretStr | None = None
    """`whsec_` and base64, as Standard Webhooks writes a key, or else any text."""
    alert_webhook_url: Secret[HttpUrl] | None = None
    alert_webhook_format: Format = "json"
    alert_webhook_key: SecretStr | None = None
    session_quiet_seconds: float = Field(default=600, gt=0)
    """After so long without an entry, investigators take a session for finished."""
    policy_public_key: str | None = None

    @field_validator("hold_webhook_key", "alert_webhook_key")
    @classmethod
    def _can_sign(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not bytes_of(key):
            raise ValueError(f"what follows {_KEY_PREFIX} must be base64")
        return key


def bytes_of(key: SecretStr) -> bytes | None:
    text = key.get_secret_value().encode()
    if not text.startswith(_KEY_PREFIX.encode()):
        return text
    try:
        return base64.b64decode(text[len(_KEY_PREFIX) :], validate=True)
    except binascii.Error:
        return None
