import tempfile
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from perdure_bus.settings import ServiceSettings
from perdure_contracts import limits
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
    turn_seconds: float = Field(default=limits.TURN_SECONDS, gt=0)
    worker_memory_bytes: int = Field(default=limits.WORKER_MEMORY_BYTES, gt=0)
