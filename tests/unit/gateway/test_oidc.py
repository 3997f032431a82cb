"""What the gateway makes of a provider that misbehaves, which a real one will not do."""

import time
from functools import partial

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey
from pydantic import ValidationError

from perdure_contracts import limits
from perdure_contracts.people import Callback
from perdure_contracts.problems import Refusal
from perdure_gateway.signin import oidc
from perdure_gateway.signin.settings import SignInSettings

ISSUER = "https://id.example.com"
KEY = ECKey.generate_key()
SETTINGS = {
    "public_url": "https://agents.example.com",
    "oidc_issuer": ISSUER,
    "oidc_client_id": "perdure",
}


@pytest.fixture
def identify(monkeypatch):
    async def identify(claims=(), key=KEY, metadata=(), answers=(), **settings):
        def answer(request):
            found = (documents | dict(answers))[request.url.path]
            if isinstance(found, Exception):
                raise found
            return found if isinstance(found, httpx.Response) else httpx.Response(200, json=found)

        client = partial(oidc.HttpClient, transport=httpx.MockTransport(answer))
        monkeypatch.setattr(oidc, "HttpClient", client)
        names = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
        about = {"issuer": ISSUER} | {name: f"{ISSUER}/{name}" for name in names} | dict(metadata)
        documents = {"/.well-known/openid-configuration": about}
        provider = oidc.Provider(SignInSettings(**SETTINGS, **settings))
        asked = httpx.URL(await provider.url_for("verifier")).params
        at = int(time.time())
        honest = {"iss": ISSUER, "sub": "1", "aud": "perdure", "iat": at, "exp": at + 3600}
        honest |= {"nonce": asked["nonce"], "email": "ada@example.com", "email_verified": True}
        said = {name: value for name, value in (honest | dict(claims)).items() if value is not None}
        token = jwt.encode({"alg": "HS256" if isinstance(key, OctKey) else "ES256"}, said, key)
        documents["/token_endpoint"] = {"id_token": token, "access_token": "access"}
        documents["/jwks_uri"] = {"keys": [KEY.as_dict(private=False)]}
        return await provider.identify(Callback(state=asked["state"], code="code"), "verifier")

    return identify


async def test_an_honest_token_names_the_person_and_their_groups(identify):
    assert await identify({"groups": ["a", 1, ["b"]]}) == ("ada@example.com", ["a"])
    claims = {"upn": "Ada@corp.example", "email_verified": None, "groups": "a"}
    assert await identify(claims, oidc_name_claim="upn") == ("ada@corp.example", ["a"])


@pytest.mark.parametrize(
    "fault",
    [
        {"claims": {"iss": "https://other.example.com"}},
        {"claims": {"aud": "another-client"}},
        {"claims": {"exp": 1}},
        {"claims": {"nonce": "another"}},
        {"claims": {"nonce": None}},
        {"key": ECKey.generate_key()},
        {"key": OctKey.generate_key()},
    ],
)
async def test_a_token_that_was_not_made_for_this_sign_in_is_refused(identify, fault):
    with pytest.raises(Refusal, match="is not valid"):
        await identify(**fault)


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ({"metadata": {"issuer": f"{ISSUER}/"}}, "it calls itself"),
        ({"metadata": {"jwks_uri": None}}, "no proper jwks_uri"),
        ({"metadata": {"token_endpoint": "http://id.example.com"}}, "does not begin with https"),
        ({"metadata": {"authorization_endpoint": "javascript:1"}}, "does not begin with https"),
        ({"answers": {"/token_endpoint": httpx.ConnectError("refused")}}, "cannot reach it"),
        ({"answers": {"/token_endpoint": httpx.Response(502, text="Oops")}}, "answers 502"),
        ({"answers": {"/jwks_uri": {"keys": "k" * limits.OIDC_DOCUMENT_BYTES}}}, "too large"),
        (
            {"claims": {"email": None}, "answers": {"/userinfo_endpoint": {"sub": "2"}}},
            "someone else",
        ),
        (
            {"claims": {"email": None}, "answers": {"/userinfo_endpoint": {"sub": "1"}}},
            "sent no email",
        ),
        ({"claims": {"email_verified": None}}, "has not verified"),
        ({"claims": {"email": "admin"}}, "cannot name a person"),
    ],
)
async def test_other_faults_are_named(identify, fault, why):
    with pytest.raises(Refusal, match=why):
        await identify(**fault)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"oidc_issuer": "http://id.example.com"}, "must begin with https"),
        ({"oidc_client_id": None}, "needs PERDURE_OIDC_CLIENT_ID"),
        ({"public_url": "agents.example.com"}, "not an address"),
        ({"oidc_roles": {"staff": "boss"}}, "'viewer'"),
        ({"oidc_roles": "staff=admin"}, "not JSON"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_the_start(change, why):
    with pytest.raises(ValidationError, match=why):
        SignInSettings(**SETTINGS | change)
