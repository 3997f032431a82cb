"""A `redact` rule cleans what an agent reads, and what is logged."""

import json

import pytest

import perdure
from perdure._policy import Policy
from perdure_cli.stack.home import Home
from perdure_gate.redaction import Redactor
from tests.e2e.gate.governing import apply, only_for
from tests.support.planted import as_text, filled, leaks, one, planted
from tests.support.websites import Answer, run_site

READER = """
import httpx, perdure
from pydantic import BaseModel

class Payment(BaseModel):
    card: int

# Each gets its text backwards, so that no secret is in the log for being an argument.
@perdure.tool
async def read(text: str, times: int) -> dict[str, str]:
    return {"text": text[::-1] * times}

@perdure.tool
async def payment(text: str, times: int) -> Payment:
    return Payment(card=int(text[::-1]))

@perdure.tool(retry=perdure.Retry(attempts=2, first_wait=0.01))
async def fail(text: str, times: int) -> None:
    raise ValueError(text[::-1])

@perdure.agent
class Reader:
    async def use(self, tool: str, text: str, times: int = 1) -> object:
        try:
            return await globals()[tool](text, times)
        except perdure.ToolError as error:
            return str(error)

    async def get(self, url: str) -> tuple[dict[str, str], str]:
        async with httpx.AsyncClient(timeout=None) as http:
            response = await http.get(url)
        return dict(response.headers), response.text
"""
MANIFEST = """
agents:
  Reader:
    tools: {read: {}, payment: {}, fail: {}}
    initialCard:
      lowerBound:
        positive:
          - "network(?agent) @ ?agent : connect : 127.0.0.1"
          - "tool(?component/*) @ ?agent : invoke : *"
"""
ON_CALL = "true", "action: redact"
ON_FINDING = "result.findings != []", "action: redact\n    stage: result"
SECRETS = planted()


@pytest.fixture
async def reader(remote):
    return remote.agent(f"{await remote.deploy_code(READER, MANIFEST, 'library')}/Reader")


@pytest.fixture
def redactor(governed):
    return Redactor(Home(governed.home).secrets().redaction_key)


async def use(reader, tool, text, times=1):
    return await reader.call("use", tool=tool, text=text[::-1], times=times)


@pytest.mark.parametrize("rule", [ON_CALL, ON_FINDING], ids=["call", "result"])
async def test_a_result_and_an_error_are_cleaned_before_they_are_read_or_logged(
    remote, reader, redactor, rule
):
    await apply(remote, only_for(reader, *rule))
    text, short = as_text(SECRETS), as_text(SECRETS[:20])
    assert await use(reader, "read", "plain") == {"text": "plain"}
    assert await use(reader, "read", text) == {"text": redactor.text(text).value}
    assert await use(reader, "read", text, 30) == {"text": redactor.text(text).value * 30}
    assert await use(reader, "fail", short) == f"ValueError: {redactor.text(short).value}"
    assert len(await reader.log("setback")) == 1
    assert leaks(SECRETS, await reader.log()) == []


async def test_a_response_is_cleaned_and_its_length_is_right(remote, reader, redactor):
    await apply(remote, only_for(reader, *ON_FINDING))
    key, body = filled("{30a}4k7"), json.dumps([each.text for each in SECRETS])
    async with run_site(lambda _: Answer(body.encode(), headers=(("X-Api-Key", key),))) as site:
        headers, text = await reader.call("get", url=site.url)
    assert text == redactor.text(body).value
    assert headers["content-length"] == str(len(text))
    assert headers["x-api-key"] == redactor.placeholder("secret", key)
    assert leaks(SECRETS, await reader.log()) == []


async def test_a_result_that_no_longer_fits_its_type_says_why(remote, reader):
    await apply(remote, only_for(reader, *ON_CALL))
    said = await use(reader, "payment", one("card_number").value)
    assert said.startswith("BadValue")
    assert "A rule has put placeholders in this result" in said


async def test_the_workspaces_patterns_and_every_version_of_its_secrets_are_found(
    governed, remote, reader, redactor
):
    await apply(remote, only_for(reader, *ON_FINDING))
    old, new = filled("old{12l}"), filled("new{12l}")
    governed.cli("settings", "set", "--pattern", r"employee=EMP-\d{6}")
    for value in (old, new):
        await remote.set_secret("library", value, ())
        expected = redactor.placeholder("stored_secret", value)
        assert await use(reader, "read", value) == {"text": expected}
    await remote.delete_secret("library")
    found = (
        redactor.placeholder("stored_secret", old),
        redactor.placeholder("employee", "EMP-123456"),
    )
    assert await use(reader, "read", f"{old} EMP-123456") == {"text": " ".join(found)}

    await Policy(remote).set_settings(patterns={"employee": None})
    assert await use(reader, "read", "EMP-123456") == {"text": "EMP-123456"}


@pytest.mark.parametrize(
    ("patterns", "advice"), [({"id": "(?<=a)b"}, "no look-around"), ({"id": None}, "no pattern")]
)
async def test_a_wrong_change_of_patterns_is_refused_and_changes_nothing(remote, patterns, advice):
    with pytest.raises(perdure.PerdureError, match=advice):
        await Policy(remote).set_settings(patterns={"fine": "a+", **patterns})
    assert (await Policy(remote).settings())["patterns"] == {}
