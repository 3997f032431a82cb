"""Pairing the browser extension, as far as that needs no browser."""

import json
from pathlib import Path

import pytest

from tests.support.guards import Laptop


@pytest.fixture
def laptop(tmp_path):
    with Laptop(tmp_path) as laptop:
        yield laptop


def grade(laptop):
    return [grade for name, grade, *_ in laptop.verb("doctor") if name == "browser extension"]


def test_pairing_needs_a_browser_and_says_so(laptop):
    refused = laptop.perdure("guard", "pair")
    assert refused.returncode == 1
    assert "Start the browser once" in " ".join(refused.stderr.split())


def test_pairing_again_mends_the_files_and_keeps_the_id_and_unpairing_leaves_nothing(laptop):
    hosts = laptop.folder / ".config/google-chrome/NativeMessagingHosts"
    hosts.parent.mkdir(parents=True)
    paired = json.loads(laptop.perdure("guard", "pair", "--json").stdout)
    host = json.loads((hosts / "perdure.guard.json").read_text())
    assert host["allowed_origins"] == [paired["origin"]]

    stranger = laptop.run([host["path"], f"chrome-extension://{'a' * 32}/"])
    assert (stranger.returncode, stranger.stdout) == (1, b"")
    assert b"Only the paired extension" in stranger.stderr

    Path(paired["folder"], "sites.js").write_text("// An older release's.")
    assert grade(laptop) == ["failed"]
    assert laptop.verb("pair") == paired
    assert grade(laptop) == ["ok"]

    assert laptop.verb("unpair") is True
    assert not any(hosts.iterdir())
    assert not Path(paired["folder"]).exists()
