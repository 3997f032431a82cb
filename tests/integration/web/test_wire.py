import ssl

import httpx
import pytest

from perdure_contracts.web import HttpRequest
from perdure_executor.secrets.masking import Mask
from perdure_executor.web import wire
from tests.support.certificates import self_signed
from tests.support.websites import Answer, run_site


@pytest.fixture
def certificate(tmp_path):
    yield self_signed(tmp_path, "site")
    wire._trust.cache_clear()


async def test_a_server_is_trusted_only_if_the_executor_has_its_root(certificate, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    async with run_site(lambda visit: Answer(b"private"), tls) as site:
        request = HttpRequest(method="GET", url=f"https://{site.host}/")
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            await wire.exchange(request, Mask())
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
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
