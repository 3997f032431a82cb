"""The record service's settings."""

from pydantic import SecretStr, field_validator

from perdure_bus.postgres import DatabaseUrl
from perdure_bus.settings import ServiceSettings
from perdure_ledger.signing import signer_of, verifier_of


class Settings(ServiceSettings):
    database_url: DatabaseUrl
    record_key: SecretStr
    record_former_key: SecretStr | None = None
    """If the record is still signed with this one, it hands over to `record_key`."""
    policy_public_key: str
    redaction_key: SecretStr
    secrets_key: SecretStr | None = None
    """To know stored secrets wherever they turn up."""

    @field_validator("record_key", "record_former_key")
    @classmethod
    def _can_sign(cls, key: SecretStr | None) -> SecretStr | None:
        if key:
            signer_of(key.get_secret_value())
        return key

    @field_validator("policy_public_key")
    @classmethod
    def _can_verify(cls, key: str) -> str:
        return verifier_of(key).public_key
