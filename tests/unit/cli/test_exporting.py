import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from perdure_cli import exporting
from perdure_cli.app import app
from perdure_contracts.problems import Refusal


@pytest.mark.parametrize("command", ["record export", "record export --csv", "guard log --export"])
def test_an_earlier_export_is_not_overwritten(command, tmp_path):
    (file := tmp_path / "record").write_text("earlier")
    ran = CliRunner().invoke(app, [*command.split(), str(file)])
    assert f"{file} is already there. Name another file" in str(ran.exception)
    assert file.read_text() == "earlier"


def test_a_file_that_appears_during_an_export_stays_and_no_draft_does(tmp_path):
    file = tmp_path / "record"
    with pytest.raises(Refusal, match="already there"), exporting.creating(file):
        file.write_text("another")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["another"]


def test_an_export_may_go_to_a_device():
    with exporting.creating(Path(os.devnull)) as written:
        written.write(b"entries")
