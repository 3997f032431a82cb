import json

import pytest


@pytest.mark.parametrize(
    ("given", "said"),
    [(b"Ada Lovelace", b"pip install 'perdure[models]'"), ("Ada".encode("utf-16"), b"iconv")],
)
def test_the_command_prints_nothing_rather_than_names_that_it_could_not_look_for(
    stack, given, said
):
    ran = stack.cli("redact", "--names", input=given, check=False)
    assert (ran.returncode, ran.stdout) == (1, b"")
    assert said in ran.stderr


def test_doctor_names_the_extra(stack):
    checks = json.loads(stack.cli("doctor", "--json", check=False).stdout)["checks"]
    (check,) = (check for check in checks if check["name"] == "models")
    assert (check["grade"], check["detail"]) == ("absent", "not installed")
    assert "perdure[models]" in check["fix"]
