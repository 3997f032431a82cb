import csv
import io
import json
import subprocess

import httpx

from tests.support.apps import unique
from tests.support.stack import PERDURE


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


async def test_an_entry_is_found_corrected_and_proved(watched, remote, tmp_path):
    agent, word = remote.agent("town/Citizen"), unique()
    await agent.run(f"await recite('{word}\\x1b[2J')")
    follower = subprocess.Popen(
        [*PERDURE, "record", "search", "-f", "--kind=correction", "--limit=1", word],
        env=watched.env,
        stdout=subprocess.PIPE,
        text=True,
    )
    with follower:
        try:
            filters = ("--agent", agent.id.partition("/")[2], "--since", "1h", "--kind", "call")
            filters += ("--until", "2200-01-01")
            (entry,) = lines(watched.cli("record", "search", word, *filters, "--json"))
            watched.cli("record", "correct", entry["index"], f"{word} was a test")
            assert f"by admin about {entry['index']}" in follower.communicate(timeout=60)[0]
        finally:
            follower.kill()
    shown = watched.cli("record", "show", entry["index"]).stdout
    assert f"{word} was a test" in shown
    assert "\x1b" not in shown
    (proof := tmp_path / "proof").write_text(watched.cli("record", "prove", entry["index"]).stdout)
    assert f"Verified entry {entry['index']}" in watched.cli("record", "verify", proof).stdout


def test_the_record_verifies_live_and_exported_across_a_rotation(watched, tmp_path):
    key, export = watched.cli("record", "keys").stdout.strip(), tmp_path / "record.jsonl"
    (earlier := tmp_path / "checkpoint").write_text(watched.cli("record", "checkpoint").stdout)
    successor = watched.cli("record", "keys", "rotate").stdout.strip()
    assert "perdure up" in watched.cli("record", "keys", "rotate", check=False).stderr
    watched.down()
    watched.up()
    watched.cli("record", "correct", 0, "Signed by the new key.")
    pinned = ("--key", key, "--checkpoint", earlier, "--json")
    assert lines(watched.cli("record", "verify", *pinned))[0]["key"] == successor
    watched.cli("record", "export", export)
    watched.cli("record", "verify", export)
    export.write_text(export.read_text().replace("the new key", "the old key"))
    assert "does not verify" in watched.cli("record", "verify", export, check=False).stderr


def test_a_wrong_request_says_what_to_do(watched):
    for arguments, advice in [
        (("search", "--since", "yesterday"), "is not a time"),
        (("search", "--verdict", "maybe"), "'block'"),
        (("show", 10**9), "numbered from 0"),
    ]:
        result = watched.cli("record", *arguments, check=False)
        assert (result.returncode, advice in result.stderr) == (1, True), result.stderr


async def test_the_gateway_verifies_the_record_and_gives_a_search_as_a_table(watched, record):
    word = unique()
    made = [(await record.correct(0, f"={word}, {n}"))["index"] for n in range(2)]
    page = {"cursor": None, "verified": None}
    headers = {"Authorization": f"Bearer {watched.token}"}
    with httpx.Client(base_url=watched.url, headers=headers, timeout=None, trust_env=False) as web:
        table = web.get("/v1/record/table", params={"text": word, "limit": 1})
        while page["verified"] is None:
            page = web.post("/v1/record/verify", json={"cursor": page["cursor"]}).json()
    rows = list(csv.DictReader(io.StringIO(table.content.decode("utf-8-sig"))))
    assert [(int(row["index"]), row["text"]) for row in rows] == [
        (made[n], f"'={word}, {n}") for n in (1, 0)
    ]
    assert page["verified"]
    assert page["checked"] > made[-1]
