import json
import subprocess
import sys
from importlib import metadata

import pytest
from typer.testing import CliRunner

from perdure_cli.app import COMMANDS, app, commands_of
from perdure_ledger.signing import signer_of


@pytest.mark.parametrize("module", sorted({module for module, _ in COMMANDS.values()}))
def test_the_table_lists_exactly_the_commands_of_a_module(module):
    listed = {name for name, (its_module, _) in COMMANDS.items() if its_module == module}
    assert set(commands_of(module).commands) == listed


def test_help_lists_every_command_and_imports_none():
    command = [sys.executable, "-X", "importtime", "-m", "perdure_cli", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in ran.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"perdure_cli.commands", "pydantic", "asyncio", "rich"}


def test_the_version_is_the_packages():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"perdure {metadata.version('perdure')}\n")


def test_a_misspelt_command_gets_a_suggestion():
    result = CliRunner().invoke(app, ["deplyo"])
    assert result.exit_code == 2
    assert "Did you mean 'deploy'" in result.output


def test_a_new_key_is_printed_as_json_if_that_is_asked_in_its_place():
    printed = CliRunner().invoke(app, ["record", "keys", "new", "--json"])
    assert signer_of(json.loads(printed.output)["key"]).public_key
    misplaced = CliRunner().invoke(app, ["record", "keys", "--json", "new"])
    assert (misplaced.exit_code, "after `new`" in misplaced.output) == (2, True)
