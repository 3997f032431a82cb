"""The executor's settings."""

import tempfile
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from perdure_bus.settings import ServiceSettings
from perdure_contracts import limits
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.webhooks import WEBHOOK_PATH, Webhook
from perdure_sandbox.layers import Layer

Layers = Annotated[
    frozenset[Layer],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if type(value) is str else value),
]


class ExecutorSettings(ServiceSettings):
    work_dir: Path = Field(default_factory=lambda: Path(tempfile.gettempdir(), "perdure-executors"))
    """For copies of code and of agents' files. Nothing in it needs to survive."""
    home: Path | None = None
    """The local stack's home, which workers must not see."""
    layers_off: Layers = frozenset()
    layers_required: Layers = frozenset()
    check_reads: bool = False
    """Fail a read-only method that changes its agent in any way. It costs a walk of the state."""
    public_url: str | None = None
    """Where the gateway is, as seen by those who are given a webhook's URL."""
    webhook_key: SecretStr | None = None
    secrets_key: SecretStr | None = Field(default=None, min_length=32)
    """Encrypts stored secrets. All executors need the same one."""
    policy_public_key: str | None = None
    turn_seconds: float = Field(default=limits.TURN_SECONDS, gt=0)
    worker_memory_bytes: int = Field(default=limits.WORKER_MEMORY_BYTES, gt=0)
    drain_seconds: float = Field(
        default=limits.HANDOVER_SECONDS, ge=0, le=limits.HANDOVER_MOST_SECONDS
    )
    """How long calls in flight may go on after their agent's shard has moved."""
    backlog_bytes: int = Field(default=limits.BACKLOG_BYTES, gt=0)

    def webhook_url(self, agent: AgentId, born: int, promise: str) -> str:
        if not self.public_url or not self.webhook_key:
            detail = "Webhooks need PERDURE_PUBLIC_URL and PERDURE_WEBHOOK_KEY on the executors."
            raise Refusal(Code.CONFLICT, detail)
        webhook = Webhook(agent=str(agent), born=born, promise=promise)
        token = webhook.token(self.webhook_key.get_secret_value())
        return f"{self.public_url.rstrip('/')}{WEBHOOK_PATH}{token}"
