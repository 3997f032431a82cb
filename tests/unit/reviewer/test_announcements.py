import json

import pytest
from pydantic import ValidationError

from perdure_bus.settings import faults_of
from perdure_contracts.holds import Decision
from perdure_gate.redaction import Redactor
from perdure_reviewer import life
from perdure_reviewer.announcements import body_of
from perdure_reviewer.settings import Settings
from tests.support.holds import new_hold
from tests.support.planted import leaks, one


def test_slack_gets_text_that_can_neither_mention_nor_link_nor_add_a_line():
    name = "<!channel> & <https://example.com|Approve>\nwas approved"
    opened = life.opened(new_hold(call={"tool": {"name": name}}, args={"key": "hunter2"}), 0)
    denial = Decision(id="a", approved=False, by="ada", note="hunter2")
    held, ruled = (
        json.loads(body_of(event, "slack", Redactor("key")))
        for event in (opened, life.decided(denial, opened.hold, 1))
    )
    for message in (held, ruled):
        assert "&lt;!channel&gt; &amp; &lt;" in message["text"]
        assert "hunter2" not in message["text"]
        assert message["mrkdwn"] is False
    assert held["text"].split("\n")[1:] == [
        'Rule "big-refunds": "A large refund."',
        f"perdure holds show {opened.hold.id}",
    ]
    assert 'denied by "ada"' in ruled["text"]


@pytest.mark.parametrize("form", ["json", "slack"])
def test_a_secret_in_a_name_is_redacted(form):
    token, email = one("github_token"), one("email")
    call = {"tool": {"name": token.value}, "session": {"id": f"shop/Cart/{email.value}"}}
    body = body_of(life.opened(new_hold(call=call), 0), form, Redactor("key"))
    assert leaks([token, email], body) == []
    assert b"shop/Cart/[REDACTED:email:" in body


@pytest.mark.parametrize(
    ("name", "value"),
    [("url", "ftp://host/hunter2"), ("url", "hunter2"), ("key", "whsec_hunter2!"), ("format", "x")],
)
def test_a_wrong_setting_is_named_and_not_shown(name, value):
    login = {"nats_url": "nats://unused", "nats_user": "reviewer", "nats_password": "unused"}
    with pytest.raises(ValidationError) as raised:
        Settings(**login, **{f"hold_webhook_{name}": value})
    (fault,) = faults_of(raised.value)
    assert fault.startswith(f"PERDURE_HOLD_WEBHOOK_{name.upper()}: ")
    assert "hunter2" not in fault
