"""A script that reads what a release printed with `--json` keeps working. See docs/promises.md."""

import json
from pathlib import Path

import pytest

from perdure_guard import control
from tests.promises import facts
from tests.promises.output import fields, gateway, runs

RELEASED = set((Path(__file__).with_name("surface") / "output.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def printed(stack):
    return runs.output(stack)


def breaks_of(name, now):
    return facts.breaks({line for line in RELEASED if line.startswith(name)}, now)


def test_no_field_that_was_released_is_gone(printed):
    assert len(RELEASED) > 100
    assert facts.breaks(RELEASED, printed) == []


def test_every_command_that_takes_json_is_run(printed):
    assert fields.commands_not_in(printed, facts.cli()) == [], "Add each to output/runs.py."


def test_a_new_command_is_missed_even_if_its_group_is_run():
    cli = ["perdure token + --json", "perdure token new + --json", "perdure token new + --force"]
    assert fields.commands_not_in(RELEASED, cli) == ["perdure token new"]


@pytest.mark.parametrize(
    ("change", "gone"),
    [
        (lambda status: status.update(new=1), []),
        (lambda status: status.pop("home"), [".home", ".home + as string"]),
        (lambda status: status.update(folder=status.pop("home")), [".home", ".home + as string"]),
        (lambda status: status.update(home=[status["home"]]), [".home + as string"]),
    ],
    ids=["added", "dropped", "renamed", "of another type"],
)
def test_a_field_may_be_added_and_may_not_change(change, gone, monkeypatch):
    name, status = "perdure guard status --json (stopped)", control.status

    def later(home):
        change(found := status(home))
        return found

    monkeypatch.setattr(control, "status", later)
    with runs.machine():
        now = fields.of_command("guard status", case="stopped")
    assert breaks_of(name, now) == [f"gone: {name} {line}" for line in gone]


def test_a_field_that_the_gateway_renames_is_gone_from_the_command(monkeypatch):
    later = (facts.GENERATED / "openapi.json").read_text().replace('"set_at"', '"stored_at"')
    with gateway.serving(json.loads(later)) as url:
        monkeypatch.setenv("PERDURE_URL", url)
        monkeypatch.setenv("PERDURE_TOKEN", "token")
        now = fields.of_command("secret list")
    name = "perdure secret list --json"
    assert f"gone: {name} [] .set_at" in breaks_of(name, now)
