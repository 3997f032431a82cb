"""The settings that every service has. Each is read from `PERDURE_<NAME>`."""

import ssl
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class NatsSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PERDURE_", env_ignore_empty=True)

    nats_url: str
    """One server, or several with commas between. `tls://` demands TLS."""
    nats_user: str = Field(pattern=r"^[\w@-]+$")
    """It becomes one token of the subjects on which replies come."""
    nats_password: SecretStr
    nats_ca_file: Path | None = None
    """In PEM. With it TLS is demanded, and only these authorities are trusted."""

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
        return [url.strip() for url in self.nats_url.split(",")]

    def nats_tls(self) -> ssl.SSLContext | None:
        return _trusting(self.nats_ca_file)


class ServiceSettings(NatsSettings):
    health_host: str = "127.0.0.1"
    health_port: int = 0
    metrics_token: SecretStr | None = None
    """The bearer token for /metrics, which is closed without one."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"


def faults_of(error: ValidationError) -> list[str]:
    """A sentence for each variable that is wrong."""
    return [f"PERDURE_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()]


def _trusting(authorities: Path | None) -> ssl.SSLContext | None:
    return ssl.create_default_context(cafile=authorities) if authorities else None
