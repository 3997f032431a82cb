"""The settings that every service has. Each is read from `PERDURE_<NAME>`."""

import contextlib
import secrets
import ssl
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from perdure_contracts import limits
from perdure_gate.redaction import Redactor


class NatsSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PERDURE_", env_ignore_empty=True)

    nats_url: str
    """One server, or several with commas between. `tls://` demands TLS."""
    nats_user: str = Field(pattern=r"^[\w@-]+$")
    """It becomes one token of the subjects on which replies come."""
    nats_password: SecretStr
    nats_ca_file: Path | None = None
    """In PEM. With it TLS is demanded, and only these authorities are trusted."""

    @field_validator("nats_url")
    @classmethod
    def _names_servers(cls, urls: str) -> str:
        for url in urls.split(","):
            _whole(url)
        return urls

    @field_validator("nats_ca_file")
    @classmethod
    def _holds_certificates(cls, path: Path | None) -> Path | None:
        try:
            _trusting(path)
        except OSError as error:
            why = "it holds no certificate in PEM" if isinstance(error, ssl.SSLError) else None
            raise ValueError(f"{path} cannot be used: {why or error.strerror}") from None
        return path

    @property
    def nats_urls(self) -> list[str]:
        return [_whole(url) for url in self.nats_url.split(",")]

    def nats_tls(self) -> ssl.SSLContext | None:
        return _trusting(self.nats_ca_file)


class ServiceSettings(NatsSettings):
    health_host: str = "127.0.0.1"
    health_port: int = 0
    metrics_token: SecretStr | None = None
    """The bearer token for /metrics, which is closed without one."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    redaction_key: SecretStr = Field(
        default_factory=lambda: SecretStr(secrets.token_hex(32)),
        min_length=limits.SHORTEST_KEY_CHARS,
    )
    """The workspace's. Without it, placeholders are those of this process alone."""

    def redactor(self) -> Redactor:
        """It knows only the built-in patterns. A `RedactorFollower` knows the workspace's too."""
        return Redactor(self.redaction_key.get_secret_value())


def faults_of(error: ValidationError) -> list[str]:
    """A sentence for each variable that is wrong."""
    return [f"PERDURE_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()]


def _whole(url: str) -> str:
    """In a list of servers, nats-py fills in neither the scheme nor the port."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip() if "://" in url else f"nats://{url.strip()}")
        if parts.scheme in ("nats", "tls") and parts.hostname:
            return f"{parts.scheme}://{parts.netloc}{'' if parts.port else ':4222'}"
    # The text is not repeated, since it may hold a password.
    raise ValueError("one of these is not a server's address, such as tls://nats.example.com:4222")


def _trusting(authorities: Path | None) -> ssl.SSLContext | None:
    return ssl.create_default_context(cafile=authorities) if authorities else None
