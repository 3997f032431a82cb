"""Which keys belong with the data, and whether a target has them."""

import os
from collections.abc import Iterator, Mapping

from perdure_cli.stack.home import Home, Secrets
from perdure_contracts.backups import Header, fingerprint

Keys = Mapping[str, str]
"""By the name of their setting."""

# Logins belong to an installation. Every other secret of a home is taken to go with its data.
_FIELDS = {
    f"PERDURE_{field.upper()}": field
    for field, info in Secrets.model_fields.items()
    if info.annotation is str and not field.endswith(("_password", "_token"))
}
_AT_STAKE = {
    "PERDURE_SECRETS_KEY": "stored secrets cannot be read until they are set again",
    "PERDURE_REDACTION_KEY": "a value gets another placeholder than it has had so far",
    "PERDURE_WEBHOOK_KEY": "the webhook URLs that were given out are refused",
    "PERDURE_POLICY_KEY": "the new key must take the policy over, as a local stack's does unasked",
    "PERDURE_RECORD_KEY": "the record can be read, and nothing can be added to it",
}


def of_home(home: Home) -> Keys:
    secrets = home.secrets()
    return {name: getattr(secrets, field) for name, field in _FIELDS.items()}


def of_environment() -> Keys:
    return {name: key for name in _FIELDS if (key := os.environ.get(name))}


def give(home: Home, keys: Keys) -> None:
    known = {_FIELDS[name]: key for name, key in keys.items() if name in _FIELDS}
    home.keep_secrets(home.secrets().model_copy(update=known))


def warnings(header: Header, keys: Keys, home: Home | None) -> Iterator[str]:
    """For each key that the target is not known to share with the source."""
    for name in sorted(_FIELDS.keys() | header.fingerprints.keys()):
        ours, theirs = keys.get(name), header.fingerprints.get(name)
        if ours is None or theirs is None:
            why = "it is not set here" if ours is None else "the backup was taken without it"
            fault = f"{name} could not be checked, since {why}."
        elif fingerprint(ours) != theirs:
            fault = f"{name} is not the key that the backup's cluster had."
        else:
            continue
        if home and name in _FIELDS:
            fix = f'Make "{_FIELDS[name]}" in {home.path / "secrets.json"} that cluster\'s key'
        else:
            fix = "Give the services that cluster's key"
        yield f"{fault} {fix}, or {_AT_STAKE.get(name, 'what it signed cannot be verified')}."
