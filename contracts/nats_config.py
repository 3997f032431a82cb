"""The part of the Kubernetes manifests that follows from the contracts: who may do what on NATS."""

import json
import re
from pathlib import Path

from perdure_contracts import limits
from perdure_contracts.permissions import USERS, nats_users

FOLDER = Path(__file__).parents[1] / "deploy" / "k8s" / "base" / "nats"

_HEADING = "# Written by `make contracts`, from perdure_contracts.permissions.\n"
_PATCH = """\
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: perdure-nats
spec:
  template:
    spec:
      containers:
        - name: main
          env:
"""
# nats-server parses a variable's value, so without quotes it would take 12k4 for a number.
_VARIABLES = """\
            - name: {variable}_BARE
              valueFrom: {{secretKeyRef: {{name: perdure, key: nats-password-{user}}}}}
            - {{name: {variable}, value: "'$({variable}_BARE)'"}}
"""


def generate() -> dict[Path, bytes]:
    variables = {user: f"PASSWORD_{user.upper()}" for user in USERS}
    users = nats_users({user: f"${variable}" for user, variable in variables.items()})
    authorization = json.dumps({"timeout": 10, "users": users}, indent=2)
    # Only outside quotes is it a variable.
    authorization = re.sub(r'"(\$PASSWORD_\w+)"', r"\1", authorization)
    config = f"max_payload: {limits.MESSAGE_BYTES}\nauthorization: {authorization}\n"
    env = "".join(_VARIABLES.format(user=user, variable=name) for user, name in variables.items())
    return {
        FOLDER / "clients.conf": f"{_HEADING}{config}".encode(),
        FOLDER / "passwords.yaml": f"{_HEADING}{_PATCH}{env}".encode(),
    }
