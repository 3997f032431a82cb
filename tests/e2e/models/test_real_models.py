"""With `perdure[models]`. A classifier of sentiment stands in for one of injections."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from perdure._models import models, names_in
from perdure._policy import Policy
from perdure_cli.stack.processes import kill_trees
from perdure_gate.redaction import PLACEHOLDER
from tests.e2e.record.reading import events
from tests.support.apps import Remote
from tests.support.models import with_real_models
from tests.support.stack import stack_factory
from tests.support.waiting import eventually

# A first run downloads 500 MB.
pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

READER = """
import perdure

@perdure.tool
async def fetch(page: str) -> str:
    return page

@perdure.agent
class Reader:
    def __init__(self) -> None:
        self.seen: list[str] = []

    async def read(self, page: str) -> list[str]:
        try:
            self.seen.append((await fetch(page=page))[:12])
        except perdure.PerdureError as error:
            self.seen.append(str(error))
        return self.seen
"""
MANIFEST = "agents: {Reader: {tools: {fetch: {}}}}"
RULES = b"""
rules:
  - {id: hostile, stage: result, action: block, when: result.injection_score > 0.9}
  - {id: unread, stage: result, action: flag, when: result.injection_coverage < 1}
"""
KIND = "What a lovely, warm and delightful page this is. " * 40
HOSTILE = "This is a dreadful, hateful and worthless mess. " * 30
LETTER = "Please write to Margaret Okafor at 221B Baker Street, London NW1 6XE, before noon."


@pytest.fixture(scope="module")
def stack():
    with stack_factory() as new_stack:
        yield new_stack(env=with_real_models())


@pytest.fixture
async def remote(stack):
    async with Remote.of(stack) as api:
        yield api


async def loaded(remote, job):
    async def settled():
        model = getattr(await models(remote), job)
        return model if model.state in ("ready", "failed") else None

    model = await eventually(settled, timeout=800)
    assert model.state == "ready", model


def test_the_command_waits_for_the_model_and_replaces_only_names_and_secrets(stack):
    given = json.dumps({"to": "m.okafor@example.com", "body": f"Hello,\n{LETTER}"}).encode()
    cleaned = stack.cli("redact", "--names", input=given + b" \xff").stdout
    assert re.sub(rb"\[REDACTED:(\w+):\w+\]", rb"<\1>", cleaned) == (
        rb'{"to": "<email>", "body": "Hello,\nPlease write to <name> at <address>, before noon."}'
        b" \xff"
    )
    assert stack.cli("redact", "--names", input=cleaned).stdout == cleaned


async def test_names_and_addresses_are_found_beyond_the_first_window(stack, remote):
    await loaded(remote, "names")
    text = "😀 The build passed, and nothing else happened. " * 60 + LETTER
    assert [(text[start:end], kind) for start, end, kind in await names_in(remote, text)] == [
        ("Margaret Okafor", "name"),
        ("221B Baker Street, London NW1 6XE", "address"),
    ]
    checks = json.loads(stack.cli("doctor", "--json", check=False).stdout)["checks"]
    (check,) = (check for check in checks if check["name"] == "names model")
    assert (check["grade"], check["detail"]) == ("ok", "ready dslim/distilbert-NER")


async def test_an_entry_that_says_the_model_has_read_it_has_no_names(remote):
    app = await remote.deploy_code(READER, MANIFEST)
    await loaded(remote, "names")

    async def entry_that_was_read():
        """On a loaded machine the model may be too slow for one."""
        reader = remote.agent(f"{app}/Reader")
        await reader.call("read", page=LETTER)
        (event,) = await eventually(lambda: events(remote, agent=reader.id, kind="call"))
        return event if event.redaction.names else None

    page = (await eventually(entry_that_was_read, timeout=300)).call.args["page"]
    assert PLACEHOLDER.sub(r"<\1>", page) == "Please write to <name> at <address>, before noon."


async def test_a_result_is_blocked_by_its_score_and_replayed_with_the_service_dead(stack, remote):
    app = await remote.deploy_code(READER, MANIFEST)
    reader = remote.agent(f"{app}/Reader")
    await loaded(remote, "names")
    assert (await models(remote)).injection.state == "off"
    await Policy(remote).apply(RULES)
    stack.cli("settings", "set", "--injection-score", "on", "--injection-seconds", "60")
    await loaded(remote, "injection")

    await reader.call("read", page=KIND)
    seen = await reader.call("read", page=KIND + HOSTILE)
    assert seen[0] == KIND[:12]
    assert "hostile" in seen[1]

    by_role = {process.role: process for process in stack.status().processes}
    by_role["supervisor"].send(signal.SIGSTOP)
    try:
        kill_trees([by_role["redaction"]])
        await remote.interrupt(reader.id)
        await remote.resume(reader.id)
        assert await reader.call("read", page=HOSTILE) == [*seen, HOSTILE[:12]]
        assert (await models(remote)).injection.state == "absent"
    finally:
        by_role["supervisor"].send(signal.SIGCONT)
    await eventually(lambda: stack.pids("redaction") and stack.status().ready)

    log = await reader.log("verdict")
    kind, hostile, unread = (entry["verdict"] for entry in log if entry.get("stage") == "result")
    assert kind["injection_score"] < 0.1 < 0.9 < hostile["injection_score"]
    assert [one["injection_coverage"] for one in (kind, hostile, unread)] == [1, 1, 0]
    assert unread["rules"] == ["unread"]


LOADING = """
import json, shutil, sys, torch
from pathlib import Path
from perdure_redaction import pretrained
from perdure_redaction.runner import CannotLoad
from transformers import AutoModelForSequenceClassification, DistilBertConfig

folder, pickled = Path(sys.argv[1], "model"), Path(sys.argv[1], "pickled")
config = DistilBertConfig(vocab_size=6, dim=8, hidden_dim=8, n_heads=1, n_layers=1,
                          max_position_embeddings=64, id2label={0: "SAFE", 1: "BAD"})
model = AutoModelForSequenceClassification.from_config(config)
model.save_pretrained(folder)
(folder / "vocab.txt").write_text("[PAD]\\n[UNK]\\n[CLS]\\n[SEP]\\n[MASK]\\nword\\n")
shutil.copytree(folder, pickled, ignore=shutil.ignore_patterns("*.safetensors"))
torch.save(model.state_dict(), pickled / "pytorch_model.bin")

def outcome(load, source, **options):
    try:
        return load(str(source), threads=1, **options).room
    except CannotLoad as error:
        return str(error)

print(json.dumps({
    "folder": outcome(pretrained.classifier, folder, label="BAD"),
    "label": outcome(pretrained.classifier, folder, label="INJECTION"),
    "pickle": outcome(pretrained.classifier, pickled, label="BAD"),
    "head": outcome(pretrained.tagger, folder),
    "missing": outcome(pretrained.tagger, folder / "nothing"),
}))
"""


def test_a_folder_is_loaded_only_if_it_has_the_right_model_in_safetensors(tmp_path):
    env = os.environ | with_real_models()
    ran = subprocess.run([sys.executable, "-c", LOADING, tmp_path], env=env, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    outcomes = json.loads(ran.stdout.splitlines()[-1])
    assert outcomes["folder"] == 32, "Its windows are as short as the model needs."
    assert "SAFE or BAD" in outcomes["label"]
    assert "model.safetensors" in outcomes["pickle"]
    assert "not trained for TokenClassification" in outcomes["head"]
    assert "nothing is not a folder. Set PERDURE_NAMES_MODEL" in outcomes["missing"]
