"""What all contracts have in common."""

import time
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

Instant = int
"""Microseconds since the Unix epoch."""

SECOND = 1_000_000


def now() -> Instant:
    return time.time_ns() // 1000


class Contract(BaseModel):
    # Unknown fields are ignored, so that two releases can talk during a rolling upgrade.
    model_config = ConfigDict(defer_build=True)


class HotContract(Contract):
    """One that each step makes and fills in. It keeps no account of which fields were set."""

    if not TYPE_CHECKING:
        __setattr__ = object.__setattr__
