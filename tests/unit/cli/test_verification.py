import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from perdure_cli.app import app
from perdure_contracts import limits
from perdure_ledger import checkpoints
from perdure_ledger.key_files import new_key
from perdure_ledger.signing import signer_of
from tests.unit.ledger.logs import Log, edited

FILES = Path(__file__).parents[1] / "ledger" / "format-1"
EXPORT, KEY = FILES / "record.jsonl", FILES / "first-key.txt"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PERDURE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def saved(tmp_path):
    def save(lines, name="record.jsonl"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return save


def verify(*arguments):
    ran = CliRunner().invoke(app, ["record", "verify", *map(str, arguments)])
    return ran.exit_code, ran.output or str(ran.exception)


def test_a_key_may_be_text_a_file_or_a_signed_notes():
    key = KEY.read_text().strip()
    for given in (key, key.upper(), KEY, checkpoints.note_key("example.com/record", key)):
        status, said = verify(EXPORT, "--key", given)
        assert status == 0
        assert said.startswith(f"Verified 13 entries of example.com/record, with the key {key}.")
    assert "neither a public key nor a file" in verify(EXPORT, "--key", "no-such-file")[1]


def test_with_no_key_given_only_this_homes_keys_are_trusted(home, saved):
    status, said = verify(EXPORT)
    assert status == 1
    assert "Give --key" in said
    assert not home.exists()

    private, guard = new_key(), Log()
    (home / "guard").mkdir(parents=True)
    (home / "guard" / "record.pub").write_text(guard.first_key)
    (home / "secrets.json").write_text(json.dumps({"record_key": private}))
    assert verify(saved(Log(signer_of(private)).lines()))[0] == 0
    assert verify(saved(guard.lines()))[0] == 0
    status, said = verify(EXPORT)
    assert status == 1
    assert "never signed for this record" in said


def test_a_fault_is_told_by_entry_and_line(saved):
    log = Log()
    log.add(4)
    lines = log.lines()
    lines[3] = edited(lines[3], body={})
    path = saved(["", *lines])
    status, said = verify(path, "--key", log.first_key)
    assert status == 1
    assert said.startswith("The record does not verify (line 5). Entry 2 was changed")
    status, said = verify(path, "--key", log.first_key, "--json")
    report = json.loads(said)
    assert (status, report["verified"]) == (1, False)
    assert report["fault"].items() >= {"kind": "changed", "first": 2, "last": 2, "line": 5}.items()


def test_an_earlier_checkpoint_may_come_in_any_form_that_holds_one(saved):
    log = Log()
    short = saved(log.lines(), "short.jsonl")
    log.add(2)
    export = saved(log.lines(), "earlier.jsonl")
    printed = saved([verify(export, "--key", log.first_key, "--json")[1]], "printed.json")
    note = saved([log.checkpoint()], "note.txt")
    pasted = saved([log.checkpoint().replace("\n", "  \n")], "pasted.txt")
    log.add()
    for earlier in (export, printed, note, pasted):
        options = ("--key", log.first_key, "--checkpoint", earlier)
        assert "extends the checkpoint at size 3" in verify(saved(log.lines()), *options)[1]
        assert "cut off" in verify(short, *options)[1]
    assert "holds no checkpoint" in verify(EXPORT, "--key", KEY, "--checkpoint", KEY)[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_verify_as_windows_saves_them(encoding, tmp_path):
    for path in FILES.iterdir():
        text = path.read_text(encoding="utf-8") + "\n \n"
        (tmp_path / path.name).write_text(text, encoding=encoding, newline="\r\n")
    key, earlier = tmp_path / KEY.name, tmp_path / "checkpoint.txt"
    assert verify(tmp_path / EXPORT.name, "--key", key, "--checkpoint", earlier)[0] == 0
    assert verify(tmp_path / "proof.json", "--key", key)[0] == 0


def test_a_line_over_the_limit_is_a_fault_of_that_line(saved, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_LINE_CHARS", 1000)
    log = Log()
    log.add(2)
    lines = log.lines()
    lines.insert(2, " " * 5000 + "x")
    said = verify(saved(lines), "--key", log.first_key)[1]
    assert "(line 3). A line was inserted before entry 1" in said


def test_a_proof_is_checked_offline(saved):
    assert verify(FILES / "proof.json", "--key", KEY)[1].startswith("Verified entry 4 of")
    proof = json.loads((FILES / "proof.json").read_text(encoding="utf-8"))
    assert json.loads(verify(saved([json.dumps(proof)]), "--key", KEY, "--json")[1])["index"] == 4
    proof["entry"]["body"] = {}
    path = saved([json.dumps(proof)])
    assert verify(path, "--key", KEY) == (
        1,
        "The proof does not hold: the body of entry 4 was changed.",
    )
    status, said = verify(path, "--key", KEY, "--json")
    assert (status, json.loads(said)["verified"]) == (1, False)
    assert "cannot be read as a proof" in verify(saved(["{", "}"]), "--key", KEY)[1]
