import pytest

from perdure._address import find_address
from perdure.errors import RequestError
from perdure_contracts.local import CONNECTION_FILE, Connection

LOCAL = "http://127.0.0.1:7001"
OTHER = "http://127.0.0.1:7002"


@pytest.fixture(autouse=True)
def connection_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PERDURE_HOME", str(tmp_path))
    (tmp_path / CONNECTION_FILE).write_text(Connection(url=LOCAL, token="local").model_dump_json())
    return tmp_path / CONNECTION_FILE


def test_arguments_come_before_the_environment_and_that_before_the_local_stack(monkeypatch):
    assert find_address(None, None)[:2] == (LOCAL, "local")
    monkeypatch.setenv("PERDURE_TOKEN", "set\n")
    assert find_address(None, None)[:2] == (LOCAL, "set")
    monkeypatch.setenv("PERDURE_URL", f"{OTHER}/")
    assert find_address(None, None)[:2] == (OTHER, "set")
    assert find_address(LOCAL, "given")[:2] == (LOCAL, "given")


def test_the_local_token_goes_to_the_local_url_alone():
    assert find_address(LOCAL, None).token == "local"
    with pytest.raises(RequestError, match="Set PERDURE_TOKEN"):
        find_address(OTHER, None)


@pytest.mark.parametrize(
    "url", ["localhost:7001", "ftp://h", "http://", "http://h:x", "http://h:99999"]
)
def test_a_wrong_url_is_named(url):
    with pytest.raises(RequestError, match="is not a gateway's URL"):
        find_address(url, "token")


def test_a_token_that_could_break_a_header_is_refused_and_not_repeated():
    with pytest.raises(RequestError, match="Copy it again") as caught:
        find_address(LOCAL, "secret\r\nX: y")
    assert "secret" not in str(caught.value)


def test_with_no_usable_local_stack_the_error_says_how_to_start_one(connection_file):
    connection_file.write_text("{")
    with pytest.raises(RequestError, match=r"is damaged.*run `perdure up`"):
        find_address(None, None)
    connection_file.unlink()
    with pytest.raises(RequestError, match=r"There is no stack.*run `perdure up`"):
        find_address(None, None)
