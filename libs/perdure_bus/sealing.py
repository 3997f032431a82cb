"""Encrypts a secret's value, bound to its name, its version and its hosts."""

import base64
import json
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from perdure_contracts.problems import Code, Refusal
from perdure_contracts.secrets import StoredSecret

_NONCE_BYTES = 12


class Seal:
    def __init__(self, key: str) -> None:
        derived = HKDF(SHA256(), 32, salt=None, info=b"perdure secrets 1").derive(key.encode())
        self._cipher = AESGCM(derived)

    def close(self, secret: StoredSecret, value: str) -> StoredSecret:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(nonce, value.encode(), _associated(secret))
        return secret.model_copy(update={"sealed": base64.b64encode(sealed).decode()})

    def open(self, secret: StoredSecret) -> str:
        try:
            sealed = base64.b64decode(secret.sealed or "")
            nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            return self._cipher.decrypt(nonce, ciphertext, _associated(secret)).decode()
        except (InvalidTag, ValueError):
            raise Refusal(
                Code.CONFLICT,
                f'The secret "{secret.name}" cannot be decrypted: it was stored under another '
                "PERDURE_SECRETS_KEY, or was altered. Set it again with `perdure secret set`.",
            ) from None


def _associated(secret: StoredSecret) -> bytes:
    """So that whoever can write to the bucket cannot bind a value to a host of their own."""
    return json.dumps([secret.format, secret.name, secret.version, secret.hosts]).encode()
