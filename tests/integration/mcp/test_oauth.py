"""The official client signs in, through the guard, to a server that binds tokens to its own URL."""

from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from starlette.responses import JSONResponse, RedirectResponse, Response

from perdure_guard import routes
from tests.support.mcp.guarding import call, saying

CALLBACK = "http://localhost:1/signed-in"


class Strict:
    """An MCP server and its authorisation server."""

    def __init__(self, root, names_itself):
        self.resource, self.issuer = f"{root}/mcp", f"{root}/tenant"
        self.root, self.names_itself = root, names_itself
        self.documents = {
            "/about": {"resource": self.resource, "authorization_servers": [self.issuer]},
            "/.well-known/oauth-authorization-server/tenant": {
                "issuer": self.issuer,
                "authorization_endpoint": f"{root}/authorize",
                "token_endpoint": f"{root}/token",
                "registration_endpoint": f"{root}/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "authorization_response_iss_parameter_supported": names_itself,
            },
        }

    async def __call__(self, request):
        match request.url.path:
            case "/mcp" if request.headers.get("Authorization") == "Bearer the-token":
                return JSONResponse({"jsonrpc": "2.0", "id": 1, "result": saying("inside")})
            case "/mcp":
                challenge = f'Bearer resource_metadata="{self.root}/about", scope="files"'
                return Response(None, 401, {"WWW-Authenticate": challenge})
            case "/register":
                self.client = await request.json() | {"client_id": "c"}
                return JSONResponse(self.client, 201)
            case "/authorize":
                asked = self.asked = request.query_params
                assert (asked["resource"], asked["scope"]) == (self.resource, "files")
                assert asked["redirect_uri"] in self.client["redirect_uris"]
                answer = {"code": "the-code", "state": asked["state"]}
                answer |= {"iss": self.issuer} if self.names_itself else {}
                return RedirectResponse(f"{asked['redirect_uri']}?{urlencode(answer)}")
            case "/token":
                form = dict(parse_qsl(request.content.decode()))
                assert (form["resource"], form["code"]) == (self.resource, "the-code")
                assert form["redirect_uri"] == self.asked["redirect_uri"]
                return JSONResponse({"access_token": "the-token", "token_type": "Bearer"})
            case path if path in self.documents:
                return JSONResponse(self.documents[path])
        return Response(None, 404)


class NoStorage:
    async def nothing(self, *_):
        return None

    get_tokens = set_tokens = get_client_info = set_client_info = nothing


@pytest.fixture
def url(gate, upstream):
    upstream.respond = Strict(upstream.url, names_itself=True)
    return routes.add(gate.home, routes.Route(kind="mcp", upstream=f"{upstream.url}/mcp"))


async def metadata(web, url):
    challenge = (await web.post(url, json=call(1, "ls"))).headers["WWW-Authenticate"]
    return await web.get(challenge.split('"')[1])


@pytest.mark.parametrize("names_itself", [False, True])
async def test_the_official_client_signs_in(web, url, upstream, gate, tmp_path, names_itself):
    upstream.respond = Strict(upstream.url, names_itself)
    returned = {}

    async def browse(address):
        while not address.startswith(CALLBACK):
            address = (await web.get(address)).headers["Location"]
        returned.update(parse_qsl(urlsplit(address).query))

    async def come_back():
        return AuthorizationCodeResult(**returned)

    about = OAuthClientMetadata(redirect_uris=[CALLBACK], token_endpoint_auth_method="none")
    auth = OAuthClientProvider(url, about, NoStorage(), browse, come_back)
    async with httpx2.AsyncClient(auth=auth, trust_env=False, verify=False) as client:
        answer = await client.post(url, json=call(1, "ls"))

    assert answer.json()["result"] == saying("inside")
    await gate.inbox.flush()
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"the-token" in f.read_bytes()]


@pytest.mark.parametrize(
    ("document", "change", "said"),
    [
        (0, {"resource": "https://bank.example/mcp"}, "another resource"),
        (1, {"issuer": "https://bank.example"}, "another name"),
        (1, {"authorization_endpoint": "file:///etc/passwd"}, "not safe"),
    ],
)
async def test_the_guard_makes_the_checks_that_it_hides_from_the_client(
    web, url, upstream, document, change, said
):
    list(upstream.respond.documents.values())[document].update(change)
    answer = await metadata(web, url)
    assert (answer.status_code, said in answer.text) == (502, True)


async def test_a_code_goes_only_to_this_machine_and_only_from_the_real_issuer(web, url):
    [issuer] = (await metadata(web, url)).json()["authorization_servers"]
    away = await web.get(f"{issuer}/authorize", params={"redirect_uri": "https://a.example"})
    assert away.status_code == 400

    begun = await web.get(f"{issuer}/authorize", params={"redirect_uri": CALLBACK})
    state = dict(parse_qsl(urlsplit(begun.headers["Location"]).query))["state"]
    mixed_up = {"code": "c", "state": state, "iss": "https://other.example"}
    assert (await web.get(f"{issuer}/callback", params=mixed_up)).status_code == 400
