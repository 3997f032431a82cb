"""The settings that every service has. Each is read from `PERDURE_<NAME>`."""

from typing import Literal

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PERDURE_", env_ignore_empty=True)

    nats_url: str
    """One server, or several with commas between."""
    nats_user: str
    nats_password: SecretStr
    health_host: str = "127.0.0.1"
    health_port: int = 0
    metrics_token: SecretStr | None = None
    """The bearer token for /metrics, which is closed without one."""
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
