"""A private authority, and the certificate that the NATS servers show to clients and each other."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# With no namespace in them, so that the Secret can be copied to another.
NATS_NAMES = ("perdure-nats", *(f"perdure-nats-{n}.perdure-nats-peers" for n in range(5)))

_LIFE = timedelta(days=3650)
_CLOCK_SKEW = timedelta(hours=1)


class Pair(NamedTuple):
    """Both as PEM."""

    certificate: bytes
    key: bytes


def new_authority() -> Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name("perdure's authority")
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    draft = (
        _draft(name, key, issuer=name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
    )
    return _pair(draft.sign(key, hashes.SHA256()), key)


def new_nats_certificate(authority: Pair) -> Pair:
    """Raises ValueError if `authority` is not a pair that `new_authority` could have made."""
    issuer = x509.load_pem_x509_certificate(authority.certificate)
    try:
        signer = serialization.load_pem_private_key(authority.key, password=None)
    except TypeError:
        raise ValueError("the key is encrypted") from None
    if not isinstance(signer, ec.EllipticCurvePrivateKey):
        raise ValueError("the key is not an elliptic-curve key")
    if signer.public_key() != issuer.public_key():
        raise ValueError("the key is not the certificate's")
    key = ec.generate_private_key(ec.SECP256R1())
    draft = _draft(_name(NATS_NAMES[0]), key, issuer.subject)
    for extension in (
        x509.BasicConstraints(ca=False, path_length=None),
        x509.SubjectAlternativeName(map(x509.DNSName, NATS_NAMES)),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        draft = draft.add_extension(extension, critical=False)
    return _pair(draft.sign(signer, hashes.SHA256()), key)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, issuer: x509.Name
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - _CLOCK_SKEW,
        not_valid_after=now + _LIFE,
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _pair(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> Pair:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return Pair(certificate.public_bytes(pem), private)
