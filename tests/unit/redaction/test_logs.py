"""Services' logs."""

import json
import subprocess
import sys

from tests.support.planted import as_text, filled, leaks, planted

SERVICE = """
import logging, sys
from perdure_bus.logs import configure_logs, redact_logs_with
from perdure_gate.redaction import Redactor

text, log = sys.stdin.read(), logging.getLogger("test")
configure_logs("test", "INFO", Redactor("key"))
log.info("The agent %r is parked", text)
log.error("It failed", exc_info=ValueError(text))
redact_logs_with(Redactor("key", secrets=sys.argv[1:]))
log.info("The agent %s is parked", sys.argv[1])
raise ExceptionGroup("in a task", [ValueError(text)])
"""


def test_no_secret_is_in_a_message_a_traceback_or_the_report_of_a_crash():
    secrets, stored = planted(), filled("{12l}")
    command = [sys.executable, "-c", SERVICE, stored]
    said = subprocess.run(command, input=as_text(secrets), capture_output=True, text=True).stderr
    named, failed, parked = map(json.loads, said.splitlines()[:3])
    assert "[REDACTED:github_token:" in named["message"]
    assert failed["exception"].startswith("ValueError: [REDACTED:aws_access_key:")
    assert parked["message"].startswith("The agent [REDACTED:stored_secret:")
    assert "| ValueError: [REDACTED:aws_access_key:" in said
    assert leaks(secrets, said) == []
