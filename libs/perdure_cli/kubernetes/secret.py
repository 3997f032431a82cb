"""The one Secret that the manifests take every password, key and certificate from."""

import base64
import json
import secrets
from collections.abc import Callable, Mapping
from urllib.parse import quote

from perdure._api import Document
from perdure_cli.kubernetes.certificates import Pair, new_authority, new_nats_certificate
from perdure_cli.kubernetes.kubectl import kubectl
from perdure_contracts.permissions import USERS
from perdure_contracts.problems import Code, Refusal
from perdure_ledger.signing import BadKey, signer_of

NAME = "perdure"

_RANDOM = (
    "admin-token",
    "metrics-token",
    "policy-key",
    "postgres-password",
    "redaction-key",
    "record-key",
    "secrets-key",
    "webhook-key",
    *(f"nats-password-{user}" for user in USERS),
)

Values = Mapping[str, bytes]


def complete(namespace: str) -> tuple[list[str], list[str]]:
    """Give the namespace's Secret what it lacks. Returns the keys added, and those kept."""
    found = kubectl(namespace, "get", "secret", NAME, "--ignore-not-found", "--output=json")
    metadata = {"name": NAME, "labels": {"app.kubernetes.io/part-of": "perdure"}}
    new = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
    secret: Document = json.loads(found) if found else new
    kept: dict[str, str] = secret.get("data") or {}
    added = missing({key: base64.b64decode(value) for key, value in kept.items()})
    if added:
        data = kept | {key: base64.b64encode(value).decode() for key, value in added.items()}
        # Either is refused if someone else has written since we read: `found` has its version.
        verb = "replace" if found else "create"
        kubectl(namespace, verb, "--filename=-", stdin=json.dumps(secret | {"data": data}))
    return sorted(added), sorted(kept)


def missing(present: Values) -> Values:
    """New values for the keys that are not `present`, which fit with those that are."""
    values = {key: secrets.token_hex(32).encode() for key in _RANDOM} | dict(present)
    password = quote(values["postgres-password"], safe="")
    url = f"postgresql://perdure:{password}@perdure-postgres:5432/perdure"
    values.setdefault("database-url", url.encode())
    _ensure_public_half(values)
    # A certificate of the user's own comes with its authority's, but not with that one's key.
    if not {"ca.crt", "nats.crt", "nats.key"} <= values.keys():
        if "ca.crt" not in values and values.keys() & {"nats.crt", "nats.key"}:
            raise _misfit("has NATS's certificate but no ca.crt", "nats.crt and nats.key")
        authority = _ensure(values, "ca", new_authority)
        _ensure(values, "nats", lambda: _issue(authority))
    return {key: value for key, value in values.items() if key not in present}


def _ensure_public_half(values: dict[str, bytes]) -> None:
    try:
        public = signer_of(values["policy-key"].decode(errors="replace")).public_key.encode()
    except BadKey as bad:
        raise _misfit(f"has a wrong policy-key: {bad}", "policy-key") from None
    if values.setdefault("policy-public-key", public).strip().lower() != public:
        raise _misfit("has a policy-public-key without its policy-key", "policy-public-key")


def _ensure(values: dict[str, bytes], name: str, make: Callable[[], Pair]) -> Pair:
    certificate, key = f"{name}.crt", f"{name}.key"
    if certificate not in values and key not in values:
        values[certificate], values[key] = make()
    for has, lacks in ((certificate, key), (key, certificate)):
        if lacks not in values:
            raise _misfit(f"has {has} but no {lacks}", has)
    return Pair(values[certificate], values[key])


def _issue(authority: Pair) -> Pair:
    try:
        return new_nats_certificate(authority)
    except ValueError as error:
        raise _misfit(f"has an authority that cannot sign ({error})", "ca.crt and ca.key") from None


def _misfit(fault: str, keys: str) -> Refusal:
    return Refusal(
        Code.CONFLICT,
        f'The Secret "{NAME}" {fault}. Nothing was changed.\n'
        f"Put back what is missing, or remove {keys} and run this again for new ones.",
    )
