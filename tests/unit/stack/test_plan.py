from pathlib import Path

import pytest

from perdure_cli.servers import Binary
from perdure_cli.stack.home import Home
from perdure_cli.stack.plan import Order, draw_up
from perdure_cli.stack.ports import Ports
from perdure_cli.stack.services import Service


def test_each_service_gets_the_callers_settings_and_only_its_own_secrets(tmp_path, monkeypatch):
    for name in ("PERDURE_TOKEN", "PERDURE_ADMIN_TOKEN", "PERDURE_DATABASE_URL", "CLOUD_KEY"):
        monkeypatch.setenv(name, "the caller's")
    monkeypatch.setenv("PERDURE_LAYERS_OFF", "kernel")
    monkeypatch.setenv("PERDURE_HOLD_WEBHOOK_URL", "https://example.com/hook")
    home = Home(tmp_path)
    home.create()
    binary = Binary(path=Path("/unused"), version="0", env={})
    with Ports() as ports:
        plan = draw_up(
            home, Order(executors=1, nats=binary, postgres=binary, owner=None, lock=-1), ports
        )
    secrets = {
        **home.secrets().model_dump(exclude={"version"}, exclude_none=True),
        "caller": "the caller's",
    }
    services = [one for tier in plan.tiers for one in tier if isinstance(one, Service)]

    assert {one.env["PERDURE_LAYERS_OFF"] for one in services} == {"kernel"}
    assert [one.role for one in services if "example.com/hook" in str(one.env)] == ["reviewer"]
    assert all(one.env["PERDURE_NATS_USER"] == one.role for one in services)
    assert len({one.env["PERDURE_NATS_PASSWORD"] for one in services}) == len(services)
    redaction_key = secrets.pop("redaction_key")
    assert {one.env["PERDURE_REDACTION_KEY"] for one in services} == {redaction_key}
    assert {
        one.role: {name for name, secret in secrets.items() if secret in str(one.env)}
        for one in services
    } == {
        "gateway": {"admin_token", "webhook_key"},
        "executor": {"webhook_key", "secrets_key"},
        "policy": {"policy_key"},
        "oplog": {"postgres_password"},
        "reviewer": set(),
        "record": {"postgres_password", "record_key", "secrets_key"},
    }


@pytest.mark.parametrize("installed", [False, True])
def test_a_stack_has_a_redaction_service_only_with_the_models(tmp_path, monkeypatch, installed):
    monkeypatch.setattr("perdure_cli.stack.plan.has_models", lambda: installed)
    monkeypatch.setenv("HF_TOKEN", "the hub's")
    home = Home(tmp_path)
    home.create()
    binary = Binary(path=Path("/unused"), version="0", env={})
    with Ports() as ports:
        plan = draw_up(
            home, Order(executors=1, nats=binary, postgres=binary, owner=None, lock=-1), ports
        )
    services = [one for tier in plan.tiers for one in tier if isinstance(one, Service)]
    assert ("redaction" in {one.role for one in services}) is installed
    assert [one.role for one in services if "HF_TOKEN" in one.env] == ["redaction"] * installed
