"""The OpenID Connect provider: the authorization code flow, with PKCE.

A gateway keeps nothing about a sign-in under way. The browser holds its one secret, the verifier,
from which the state and the nonce follow, so any replica can finish what another began.
"""

import asyncio
import hashlib
import hmac
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from perdure._http import HttpClient
from perdure_contracts import limits
from perdure_contracts.payloads import storable
from perdure_contracts.people import SIGN_IN_PAGE, Callback, checked_person_name
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.signin.settings import SignInSettings, is_protected

# Only those whose key is the provider's alone.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]

Claims = dict[str, Any]


class _Metadata(BaseModel):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class _Tokens(BaseModel):
    id_token: str
    access_token: str


class Provider:
    def __init__(self, settings: SignInSettings) -> None:
        assert settings.oidc_issuer
        assert settings.oidc_client_id
        self.issuer = settings.oidc_issuer
        self.return_url = f"{settings.public_url}{SIGN_IN_PAGE}"
        self._client_id = settings.oidc_client_id
        self._settings = settings
        self._tls = httpx.create_ssl_context()
        self._discovered: tuple[_Metadata, float] | None = None

    async def url_for(self, verifier: str) -> str:
        """Where the browser goes to sign in."""
        with self._understood():
            metadata = await self._metadata()
        return prepare_grant_uri(
            metadata.authorization_endpoint,
            self._client_id,
            "code",
            self.return_url,
            self._settings.oidc_scopes,
            _derived("state", verifier),
            nonce=_derived("nonce", verifier),
            code_challenge=create_s256_code_challenge(verifier),
            code_challenge_method="S256",
        )

    async def identify(self, callback: Callback, verifier: str) -> tuple[str, list[str]]:
        """The name and the groups of whoever the provider has sent back."""
        state = _derived("state", verifier).encode()
        if not verifier or not hmac.compare_digest(state, callback.state.encode()):
            detail = "This sign-in did not begin in this browser, or took too long. Begin again."
            raise Refusal(Code.UNAUTHENTICATED, detail)
        if callback.error:
            raise self._refusal(dict(callback))
        name_claim, groups_claim = self._settings.oidc_name_claim, self._settings.oidc_groups_claim
        with self._understood():
            metadata = await self._metadata()
            tokens = await self._redeem(metadata, callback.code, verifier)
            claims = await self._verified(metadata, tokens, _derived("nonce", verifier))
            wanted = {name_claim, groups_claim} if self._settings.oidc_roles else {name_claim}
            if metadata.userinfo_endpoint and not wanted <= claims.keys():
                claims = await self._with_userinfo(metadata.userinfo_endpoint, tokens, claims)
        return _name_in(claims, name_claim), _groups_in(claims.get(groups_claim))

    async def _metadata(self) -> _Metadata:
        if self._discovered and time.monotonic() < self._discovered[1]:
            return self._discovered[0]
        url = f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"
        metadata = _Metadata.model_validate(await self._fetch("GET", url))
        if metadata.issuer != self.issuer:
            raise ValueError(f"it calls itself {metadata.issuer}, so make that PERDURE_OIDC_ISSUER")
        _check_protected(metadata.authorization_endpoint)
        self._discovered = metadata, time.monotonic() + limits.OIDC_DISCOVERY_SECONDS
        return metadata

    async def _redeem(self, metadata: _Metadata, code: str, verifier: str) -> _Tokens:
        secret, method = self._settings.oidc_client_secret, "none"
        if secret:
            takes_basic = "client_secret_basic" in metadata.token_endpoint_auth_methods_supported
            method = "client_secret_basic" if takes_basic else "client_secret_post"
        client = ClientAuth(self._client_id, secret.get_secret_value() if secret else None, method)
        form = prepare_token_request(
            "authorization_code", redirect_uri=self.return_url, code=code, code_verifier=verifier
        )
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        url, headers, body = client.prepare("POST", metadata.token_endpoint, kind, form)
        return _Tokens.model_validate(await self._fetch("POST", url, headers=headers, content=body))

    async def _verified(self, metadata: _Metadata, tokens: _Tokens, nonce: str) -> Claims:
        # Fetched each time: sign-ins are rare, and the provider may change its keys at any moment.
        keys = KeySet.import_key_set(
            {"keys": (await self._fetch("GET", metadata.jwks_uri))["keys"]}
        )
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            token = jwt.decode(tokens.id_token, keys, registry=registry)
            expected = {"nonce": nonce, "client_id": self._client_id}
            claims = CodeIDToken(
                token.claims,
                token.header,
                {"iss": {"essential": True, "value": self.issuer}},
                expected | {"access_token": tokens.access_token},
            )
            claims.validate(leeway=limits.OIDC_CLOCK_SKEW_SECONDS)
        except JoseError as error:
            detail = f"The ID token from {self.issuer} is not valid: {_short(error)}. Begin again."
            raise Refusal(Code.UNAUTHENTICATED, detail) from None
        return dict(claims)

    async def _with_userinfo(self, url: str, tokens: _Tokens, claims: Claims) -> Claims:
        bearer = {"Authorization": f"Bearer {tokens.access_token}"}
        more = await self._fetch("GET", url, headers=bearer)
        if more.get("sub") != claims["sub"]:
            raise ValueError("its userinfo is about someone else")
        if "email" in claims:
            more.pop("email_verified", None)  # It speaks of the other address.
        return more | claims

    async def _fetch(self, method: str, url: str, **options: Any) -> Claims:
        _check_protected(url)
        body = bytearray()
        async with (
            asyncio.timeout(limits.OIDC_ANSWER_SECONDS),
            HttpClient(verify=self._tls, timeout=None) as http,
            http.stream(method, url, **options) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > limits.OIDC_DOCUMENT_BYTES:
                    raise ValueError(f"its answer at {url} is too large")
        is_json = "json" in response.headers.get("Content-Type", "")
        document = from_json(body) if is_json else None
        if isinstance(document, dict) and response.is_success:
            return document
        if isinstance(document, dict) and "error" in document:
            raise self._refusal(document)
        raise ValueError(f"{url} answers {response.status_code}, and not what it should")

    def _refusal(self, answer: Claims) -> Refusal:
        why = ": ".join(
            str(answer[key]) for key in ("error", "error_description") if answer.get(key)
        )
        return Refusal(Code.UNAUTHENTICATED, f"{self.issuer} has refused ({_short(why)}).")

    @contextmanager
    def _understood(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            # Its own text would quote the answer, which may hold a token.
            why = f"its answer has no proper {error.errors()[0]['loc'][0]}"
        except (httpx.HTTPError, TimeoutError) as error:
            why = f"the gateway cannot reach it ({str(error) or 'no answer in time'})"
        except (httpx.InvalidURL, JoseError, KeyError, TypeError, ValueError) as error:
            why = _short(error)
        else:
            return
        detail = f"The provider {self.issuer} cannot be used: {why}. A token still signs you in."
        raise Refusal(Code.UNAVAILABLE, detail)


def _name_in(claims: Claims, claim: str) -> str:
    if not isinstance(name := claims.get(claim), str):
        fault = f"sent no {claim}. An admin should check PERDURE_OIDC_SCOPES, or set"
    elif claim == "email" and claims.get("email_verified") not in (True, "true"):
        # Some providers let anyone put any address on their account.
        fault = f"has not verified {_short(name)}. Verify it there, or have an admin set"
    else:
        return checked_person_name(name)
    raise Refusal(Code.FORBIDDEN, f"The provider {fault} PERDURE_OIDC_NAME_CLAIM.")


def _groups_in(claim: object) -> list[str]:
    return [each for each in (claim if isinstance(claim, list) else [claim]) if type(each) is str]


def _check_protected(url: str) -> None:
    if not is_protected(url):
        raise ValueError(f"{url} does not begin with https://")


def _derived(purpose: str, verifier: str) -> str:
    return hashlib.sha256(f"{purpose} {verifier}".encode()).hexdigest()


def _short(text: object) -> str:
    return storable(str(text), limits.QUOTED_CHARS)
