"""How a client on this machine finds the local stack."""

import os
from pathlib import Path
from typing import Literal

from perdure_contracts.base import Contract

CONNECTION_FILE = "client.json"
"""In the home, with mode 0600. `perdure up` writes it."""


class Connection(Contract):
    version: Literal[1] = 1
    url: str
    token: str


def home_path() -> Path:
    return Path(os.environ.get("PERDURE_HOME") or "~/.perdure").expanduser().absolute()
