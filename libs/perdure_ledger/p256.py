"""ECDSA over P-256 and SHA-256, with signatures in DER: what key hardware can make."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from perdure_ledger.signing import P256, BadKey


def written(key: ec.EllipticCurvePublicKey) -> str:
    return P256 + key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint).hex()


class P256Verifier:
    def __init__(self, public_key: str) -> None:
        try:
            point = bytes.fromhex(public_key.removeprefix(P256))
            self._key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        except ValueError:
            raise BadKey(f"a P-256 key is written as {P256} and 66 hexadecimal digits") from None
        self.public_key = written(self._key)

    def der(self) -> bytes:
        return self._key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)

    def verifies(self, message: bytes, signature: bytes) -> bool:
        try:
            self._key.verify(signature, message, ec.ECDSA(SHA256()))
        except InvalidSignature:
            return False
        return True
