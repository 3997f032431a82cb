import base64
import json
import secrets

import pytest

import perdure
from tests.support.waiting import eventually

HANDLE = "perdure-secret~token~"
BEARER = {"headers": {"Authorization": f"Bearer {HANDLE}"}}
CORE = secrets.token_hex(12)
VALUE = f'{CORE}/+"é'


@pytest.fixture(autouse=True)
async def _token(remote, site):
    for name in ("token", "barred"):
        await remote.set_secret(name, VALUE, [site.host])


def body_of(seen):
    return json.loads(bytes.fromhex(seen[2]))


def test_the_commands_set_list_and_delete_and_never_print_a_value(stack):
    def listed():
        printed = stack.cli("secret", "list", "--json").stdout
        assert "hunter2" not in printed
        return {each["name"]: (each["version"], each["hosts"]) for each in json.loads(printed)}

    hosts = ("--host", "*.example.com", "--host", "example.org:8443")
    assert "version 1" in stack.cli("secret", "set", "a/b.c", *hosts, input="hunter2\n").stdout
    assert listed()["a/b.c"] == (1, ["*.example.com", "example.org:8443"])
    stack.cli("secret", "delete", "a/b.c")
    assert "a/b.c" not in listed()
    refused = stack.cli("secret", "set", "a/b.c", input="\n", check=False)
    assert (refused.returncode, "is empty" in refused.stderr) == (1, True)


@pytest.mark.parametrize(
    ("name", "value", "hosts", "fault"),
    [
        ("..", "value", [], "cannot name a secret"),
        ("token", "x" * 70_000, [], "may take 65,536 bytes"),
        ("token", "value", ["https://example.com/v1"], 'Write "example.com"'),
    ],
    ids=["name", "size", "host"],
)
async def test_a_bad_secret_is_refused_and_changes_nothing(remote, name, value, hosts, fault):
    before = await remote.secrets()
    with pytest.raises(perdure.RequestError, match=fault):
        await remote.set_secret(name, value, hosts)
    assert await remote.secrets() == before


async def test_a_handle_is_filled_into_headers_and_the_query_and_an_echo_is_masked(surfer, site):
    options = {**BEARER, "params": {"key": HANDLE}, "content": HANDLE}
    for page in ("echo", "packed"):
        seen = await surfer.call(
            "request", url=f"{site.url}/{page}", method="POST", options=options
        )
        visit, echoed = site.visits[-1], body_of(seen)
        assert (visit.headers["authorization"], visit.query) == (f"Bearer {VALUE}", {"key": VALUE})
        assert visit.body == HANDLE.encode()
        assert echoed["headers"]["authorization"] == f"Bearer {HANDLE}"
        assert echoed["target"] == f"/{page}?key={HANDLE}"


async def test_a_handle_is_filled_into_basic_auth(surfer, site):
    seen = await surfer.call("request", url=f"{site.url}/echo", options={"auth": ["ada", HANDLE]})
    assert base64.b64decode(site.visits[0].headers["authorization"][6:]).decode() == f"ada:{VALUE}"
    assert base64.b64decode(seen[1]["seen"][6:]).decode() == f"ada:{HANDLE}"


async def test_a_handle_that_may_not_be_filled_denies_the_request(surfer, site, other_site):
    async def refusal(url, name="token", **options):
        options["headers"] = {"Key": f"perdure-secret~{name}~"}
        seen = await surfer.call("request", url=url, options=options)
        assert seen.startswith("perdure.errors.Denied: ")
        return seen

    assert f"secret set token --host {other_site.host}" in await refusal(other_site.url)
    assert '"secret(?agent) @ ?agent : hold : other"' in await refusal(site.url, "other")
    assert "its card forbids it" in await refusal(site.url, "barred")
    assert 'There is no secret "absent"' in await refusal(site.url, "absent")
    assert "not in a path" in await refusal(f"{site.url}/{HANDLE}")
    assert site.visits == []
    redirected = {"params": {"to": other_site.url}, "follow_redirects": True}
    assert "it is bound to" in await refusal(f"{site.url}/redirect", **redirected)
    assert other_site.visits == []


async def test_each_request_takes_the_newest_version_and_the_log_names_it(remote, surfer, site):
    name, url = "team/rotating", f"{site.url}/echo"
    options = {"params": {"key": f"perdure-secret~{name}~"}}
    for value in ("the first value", "the second value"):
        await remote.set_secret(name, value, [site.host])
        await surfer.call("request", url=url, options=options)
        assert site.visits[-1].query == {"key": value}
        await remote.delete_secret(name)
    assert "There is no secret" in await surfer.call("request", url=url, options=options)
    assert [line["text"] for line in await surfer.log("log")] == [
        f'[perdure] The secret "{name}", version {n}, is filled into a request.' for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("tool", "args"), [("fetch", {}), ("fetch", {"blocking": True}), ("fetch_blocking", {})]
)
async def test_a_tools_request_with_a_handle_is_made_for_it(surfer, site, tool, args):
    args = {"url": f"{site.url}/echo", "secret": "token", **args}
    echoed = json.loads(await surfer.call("use", tool=tool, args=args))
    assert site.visits[0].headers["authorization"] == f"Bearer {VALUE}"
    assert echoed["headers"]["authorization"] == f"Bearer {HANDLE}"


async def test_a_tool_gets_only_what_the_manifest_lists_and_the_upper_bound_permits(surfer, site):
    async def refusal(tool, **args):
        seen = await surfer.call("use", tool=tool, args=args)
        assert seen.startswith("perdure.errors.Denied: ")
        return seen

    url = f"{site.url}/echo"
    assert "under its `network`" in await refusal("fetch_offline", url=url, secret="token")
    assert "`secretKeysReadable`" in await refusal("fetch", url=url, secret="absent")
    assert "`secretKeysReadable`" in await refusal("fetch", url=f"{url}?k=perdure-secret~absent~")
    assert "its card forbids it" in await refusal("fetch", url=url, secret="barred")
    assert "its card forbids it" in await refusal("spill", how="return", secret="barred")
    assert "There is no secret" in await refusal("spill", how="return", secret="absent")
    assert "`secretKeysRevealable`" in await refusal("pry", reveal=True)
    assert site.visits == []
    with pytest.raises(perdure.InvocationFailed, match="only inside a tool"):
        await surfer.call("reveal")


async def test_a_worker_that_saw_a_value_serves_no_other_authority_or_version(remote, surfer):
    assert [await surfer.call("use", tool="remember", args={}) for _ in range(2)] == [1, 2]
    assert await surfer.call("use", tool="pry", args={"reveal": False}) == 0
    await remote.set_secret("token", "another value", [])
    assert await surfer.call("use", tool="remember", args={}) == 1


async def test_a_value_is_in_no_store_and_no_log_however_it_is_spilt(stack, remote, surfer, site):
    async def use(tool, **args):
        return await surfer.call("use", tool=tool, args=args)

    assert await use("spill", how="return") == {"value": HANDLE, "length": len(VALUE)}
    assert await surfer.read("/workspace/spilt") == f"written {HANDLE}"
    assert f"raised '{HANDLE}'" in await use("spill", how="raise")
    assert "WorkerCrashed" in await use("spill", how="crash")
    assert await use("signed") == [HANDLE, len(VALUE)]
    marker = secrets.token_hex(12)
    seen = await surfer.call("request", url=f"{site.url}/echo?{marker}={HANDLE}", options=BEARER)
    assert seen[1]["seen"] == f"Bearer {HANDLE}"
    lines = {line["text"] for line in await surfer.log("log")}
    assert {f"printed {HANDLE}", f"signed {HANDLE}"} <= lines

    def holders(text):
        stored = (p for d in ("nats", "postgres", "logs") for p in (stack.home / d).rglob("*"))
        found = (path for path in stored if path.is_file() and text.encode() in path.read_bytes())
        return {path.relative_to(stack.home).parts[0] for path in found}

    # The marker went the same way as the value, and shows that this search can find something.
    await eventually(lambda: holders(marker) >= {"nats", "postgres"})
    assert holders("exited with status 3") >= {"logs"}
    assert holders(CORE) == set()
