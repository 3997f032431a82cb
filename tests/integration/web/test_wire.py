import datetime
import ipaddress
import ssl

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from perdure_contracts.web import HttpRequest
from perdure_executor.secrets.masking import Mask
from perdure_executor.web import wire
from tests.support.websites import Answer, run_site


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([address]), critical=False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (path := tmp_path / "site.pem").write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    yield path
    wire._trust.cache_clear()


async def test_a_server_is_trusted_only_if_the_executor_has_its_root(certificate, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    async with run_site(lambda visit: Answer(b"private"), tls) as site:
        request = HttpRequest(method="GET", url=f"https://{site.host}/")
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            await wire.exchange(request, Mask())
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        wire._trust.cache_clear()
        assert (await wire.exchange(request, Mask())).text == "private"


async def test_a_request_is_framed_by_its_body_whatever_its_headers_say():
    headers = [("Content-Length", "1"), ("Transfer-Encoding", "chunked"), ("Upgrade", "h2c")]
    async with run_site(lambda visit: Answer()) as site:
        request = HttpRequest(method="POST", url=site.url, headers=headers, body=b"whole")
        await wire.exchange(request, Mask())
    (visit,) = site.visits
    assert (visit.body, visit.headers["content-length"]) == (b"whole", "5")
    assert not {"transfer-encoding", "upgrade"} & set(visit.headers)


async def test_a_body_that_cannot_be_searched_for_a_secret_is_not_passed_on():
    (mask := Mask()).hide("key", "value")
    async with run_site(lambda visit: Answer(b"?", 200, [("Content-Encoding", "br")])) as site:
        request = HttpRequest(method="GET", url=site.url)
        assert (await wire.exchange(request, Mask())).body == b"?"
        with pytest.raises(httpx.DecodingError):
            await wire.exchange(request, mask)
