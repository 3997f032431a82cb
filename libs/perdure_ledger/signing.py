"""Signing and verifying. Callers hold a `Signer` or a `Verifier`, whatever kind of key it has."""

import re
from typing import Protocol

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

P256 = "p256:"
TPM = "tpm:"


class BadKey(ValueError):
    """Its text never holds the key."""


class Verifier(Protocol):
    @property
    def public_key(self) -> str:
        """The one way to write this key. `verifier_of` reads it."""

    def verifies(self, message: bytes, signature: bytes) -> bool: ...


class Signer(Protocol):
    @property
    def public_key(self) -> str: ...

    @property
    def slow(self) -> bool:
        """Whether a signature takes milliseconds, as it does in hardware."""

    def sign(self, message: bytes) -> bytes: ...


def signer_of(private_key: str) -> Signer:
    """Any 64 hexadecimal digits are a key: its Ed25519 seed. `tpm.new_key` makes the other kind."""
    if private_key.startswith(TPM):
        from perdure_ledger.tpm import TpmSigner

        return TpmSigner(private_key.strip())
    return _Ed25519Signer(Ed25519PrivateKey.from_private_bytes(_key_bytes(private_key)))


def verifier_of(public_key: str) -> Verifier:
    if public_key.startswith(P256):
        from perdure_ledger.p256 import P256Verifier

        return P256Verifier(public_key.strip())
    return _Ed25519Verifier(Ed25519PublicKey.from_public_bytes(_key_bytes(public_key)))


class _Ed25519Signer:
    slow = False

    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        self.public_key = key.public_key().public_bytes_raw().hex()

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


class _Ed25519Verifier:
    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = key
        self.public_key = key.public_bytes_raw().hex()

    def verifies(self, message: bytes, signature: bytes) -> bool:
        try:
            self._key.verify(signature, message)
        except InvalidSignature:
            return False
        return True


def _key_bytes(text: str) -> bytes:
    if not re.fullmatch(r"[0-9A-Fa-f]{64}", text.strip()):
        raise BadKey("an Ed25519 key is written as 64 hexadecimal digits")
    return bytes.fromhex(text)
