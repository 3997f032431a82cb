"""The gateway's settings for browsers: the names that it goes by, and the OIDC provider."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_core import from_json
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from perdure_contracts.names import is_loopback
from perdure_contracts.tokens import Role


class SignInSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PERDURE_", env_ignore_empty=True)

    public_url: str | None = None
    """Where browsers reach the gateway."""
    allowed_hosts: str = ""
    """Its other names, with commas between. `*.example.com` is any below that, and `*` any."""
    namespace: str | None = None
    """In Kubernetes, so that `perdure-gateway.NAMESPACE` is one of its names."""

    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_issuer: str | None = None
    oidc_scopes: str = "openid email profile"
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"
    oidc_roles: Annotated[dict[str, Role], NoDecode] = Field(default_factory=dict)
    """By group, as JSON. The first that a person is in counts."""

    @property
    def other_names(self) -> list[str]:
        in_cluster = [f"perdure-gateway.{self.namespace}"] if self.namespace else []
        return [*self.allowed_hosts.split(","), *in_cluster]

    @field_validator("public_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url and not (url.startswith(("http://", "https://")) and urlsplit(url).hostname):
            raise ValueError("it is not an address such as https://agents.example.com")
        return url and url.rstrip("/")

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def _is_json(cls, roles: object) -> object:
        try:
            return from_json(roles) if isinstance(roles, str) else roles
        except ValueError:
            raise ValueError('it is not JSON such as {"security": "approver"}') from None

    @field_validator("oidc_issuer")
    @classmethod
    def _can_be_used(cls, issuer: str | None, others: ValidationInfo) -> str | None:
        if issuer and not is_protected(issuer):
            raise ValueError("it must begin with https://, unless it is on this machine")
        for needed in ("oidc_client_id", "public_url"):
            if issuer and not others.data.get(needed):
                raise ValueError(f"it needs PERDURE_{needed.upper()} too")
        return issuer


def is_protected(url: str) -> bool:
    """Whether nobody on the network can read or change what is sent there."""
    try:
        parts = urlsplit(url)
        if parts.scheme != "http":
            return parts.scheme == "https" and bool(parts.hostname)
        return is_loopback(parts.hostname or "")
    except ValueError:
        return False
