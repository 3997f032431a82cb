"""No limit on a search leaves a secret standing: past one, more is hidden, not less."""

import json

import pytest

from perdure_contracts import limits
from perdure_gate.redaction import Redactor

redactor = Redactor("k" * 32)
VALUE = "q7Lm2" + "Xv9Rt4Kp8Zw"


@pytest.mark.parametrize("layers", range(limits.REDACTION_DEPTH - 1, limits.REDACTION_DEPTH + 3))
def test_json_inside_json_is_cleaned_at_any_depth(layers):
    text = json.dumps({"password": VALUE})
    for _ in range(layers):
        text = json.dumps({"kept": "yes", "inner": text})
    cleaned = redactor.json(text).value
    assert VALUE not in cleaned
    assert json.loads(cleaned)["kept"] == "yes"


COOKIES = ["a=b", "a=b,c", 'a={"b":0}', 'a="b c"', "a=b; flag", f"{'a' * 100}=b"]


@pytest.mark.parametrize(
    "before",
    [
        *(f"{cookie}; " * count for cookie in COOKIES for count in (1, limits.COOKIES + 1)),
        f"a={'b' * 2 * limits.COOKIE_CHARS}; ",
    ],
    ids=len,
)
def test_no_cookies_before_a_login_hide_it(before):
    cleaned = redactor.text(f"curl -H 'Cookie: {before}sid={VALUE}' example.com").value
    assert VALUE not in cleaned
    assert cleaned.endswith("]' example.com")


@pytest.mark.parametrize("body", ["a" * 30_000, "a; b\n" * 1000, '{\n  \\"a\\": 1\n}'], ids=len)
@pytest.mark.parametrize("command", ["curl -d '{}' -u ann:{} example.com", 'mysql -e "{}" -p{}'])
def test_a_password_is_found_after_any_body(command, body):
    assert VALUE not in redactor.text(command.format(body, VALUE)).value


GAP, HEADERS, BODIES = " " * 6000, "-H 'a: b' \\\n  " * 500, "-d '{\n  a; b\n}' " * 500
FAR = {
    "header": f"Authorization:{GAP}Basic {VALUE}",
    "setting": f"password{GAP}={GAP}{VALUE}",
    "next line": f"password:\n{GAP}{VALUE}",
    "fields": f"{GAP}- name: DB_PASSWORD\n{GAP}  value: {VALUE}",
    "fields in JSON": f'{{"name": "DB_PASSWORD",\n{GAP}"value":{GAP}"{VALUE}"}}',
    "list": "api_key:\n" + "".join(f"  - {n}{VALUE}\n" for n in range(300)),
    "phrase": 'password = "' + f"{VALUE} " * 400 + '"',
    "element": "<password>" + f'"{VALUE}",' * 300 + "</password>",
    "URL": f"postgres://ann:a/{VALUE * 400}@db",
    "URL with signs": f"postgres://ann:{VALUE * 20}/!a-@db",
    "address": f"{VALUE}@{'a.' * 20}com",
    "default": f"${{DB_PASSWORD:-{VALUE * 50}}}",
    "comment": f"password: | # {'a > b ' * 100}\n  {VALUE}",
    "netrc": f"machine db login {'a' * 100}{GAP}password {VALUE}",
    "options": f"curl {HEADERS}-u ann:{VALUE} example.com",
    "bodies": f"curl {BODIES}-u ann:{VALUE} example.com",
    "in a body": f"curl -d 'a\ncurl -u ann:{VALUE} b\n' example.com",
    "after a namesake": f"curl -d 'use curl here; or not' {HEADERS}-u ann:{VALUE} example.com",
    "second echo": f'echo "Logging in" && echo {VALUE} | docker login -u me --password-stdin',
    "joined quotes": f"""curl -d '{{"a":"'$A'","b":1}}' {HEADERS}-u ann:{VALUE}""",
    "in a script": f'sh -c "echo \\"a\\"; curl {HEADERS}-u ann:{VALUE}"',
    "words": json.dumps({"argv": ["curl", *["-d", '{"a":1}'] * 500, "-u", f"ann:{VALUE}"]}),
    "pipe": f"echo {VALUE * 100} | sudo -S ls",
}


def placed(text):
    """So that each part of it comes to lie across the end of a block."""
    return ("a b\n" * lines + text + "\nc d" * 1500 for lines in (0, *range(700, 1100, 37), 1021))


@pytest.mark.parametrize("name", FAR)
def test_a_secret_is_found_far_from_what_gives_it_away(name):
    for text in placed(FAR[name]):
        assert VALUE not in redactor.text(text).value


@pytest.mark.parametrize("escape", [str, json.dumps])
@pytest.mark.parametrize("name", sorted(FAR.keys() - {"URL", "pipe"}))
def test_the_end_of_a_window_does_not_part_them(name, escape, monkeypatch):
    texts = [escape(text) for text in placed(FAR[name])]
    whole = [redactor.text(text).value for text in texts]
    monkeypatch.setattr(limits, "REDACTION_WINDOW_BYTES", 3000)
    monkeypatch.setattr(limits, "REDACTION_VALUE_BYTES", 1000)
    monkeypatch.setattr(limits, "REDACTION_BEHIND_BYTES", 600)
    assert [redactor.text(text).value for text in texts] == whole
    assert VALUE not in "".join(whole)


def test_what_is_too_large_to_redact_still_has_its_findings(monkeypatch):
    monkeypatch.setattr(limits, "REDACTION_BYTES", 1000)
    assert redactor.findings(f"{'a ' * 1000}password={VALUE}") == ("password", "too_large")


def test_each_of_several_headers_on_a_line_is_read():
    cookies = [f"sid={VALUE}1", "a={}", f"sid={VALUE}2", f"a=b; sid={VALUE}3"]
    assert VALUE not in str(redactor.value([{"cookie": each} for each in cookies]).value)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"out": "Set-Cookie: theme=dark\r\n\r\n" + "a=1;\n" * 200, "note": "a; b"}),
        json.dumps({"cookie": "theme=dark", "script": "a=1;" * 200}),
        json.dumps({"db": "mysql", "rows": [1, 2], "cmd": "find . -print"}),
        json.dumps({"a": "use mysql here", "cmd": "find . -print"}, separators=(",", ":")),
        "git checkout -b fix=1 && make; author=Jonathan",
        "Run mysql -e 'source x.sql to load it.\n" + "mkdir -p build\n" * 9 + "Don't stop.",
        f"http://localhost:3000,http://example.com/{'a/' * 50}node_modules/@scope/x",
    ],
    ids=len,
)
def test_a_header_or_a_command_does_not_take_in_the_text_after_it(text):
    assert redactor.text(text).value == text


def test_every_password_of_a_command_is_found():
    options = "".join(f" -u ann:{VALUE}{n} example.com --next" for n in range(10))
    assert VALUE not in redactor.text(f"curl{options}").value


@pytest.mark.parametrize("empty", [0, 1, 100])
def test_no_logins_without_a_password_hide_one_that_has_it(empty):
    options = "-u ann: example.com --next " * empty
    cleaned = redactor.text(f"curl {options}-u bob:{VALUE} example.com; echo done").value
    assert VALUE not in cleaned
    assert cleaned.endswith("; echo done")


@pytest.mark.parametrize(
    "secret",
    [
        f"API_KEY={VALUE * 1000}",
        f'password = "{VALUE * 1000}"',
        "-----BEGIN {0}-----\n{1}-----END {0}-----".format("PRIVATE KEY", f"{VALUE * 4}\n" * 250),
    ],
    ids=["bare", "quoted", "lines"],
)
def test_a_secret_that_is_longer_than_a_window_goes_whole(secret, monkeypatch):
    text = "a b\n" * 400 + secret + "\nc d" * 2000
    whole = redactor.text(text).value
    monkeypatch.setattr(limits, "REDACTION_WINDOW_BYTES", 3000)
    monkeypatch.setattr(limits, "REDACTION_VALUE_BYTES", 1000)
    assert redactor.text(text).value == whole
    assert VALUE not in whole


def test_a_quote_that_is_never_closed_takes_in_only_a_word():
    rows = [{"name": f"this is the row {n}"} for n in range(6000)]
    cleaned = redactor.value({"log": f"password='{VALUE}", "rows": rows}).value
    assert (VALUE in cleaned["log"], cleaned["rows"]) == (False, rows)


def test_a_stream_of_long_commands_holds_back_no_more_than_a_window(monkeypatch):
    monkeypatch.setattr(limits, "REDACTION_WINDOW_BYTES", 30_000)
    monkeypatch.setattr(limits, "REDACTION_VALUE_BYTES", 10_000)
    line, stream, held = f"curl {HEADERS * 2}example.com\n".encode(), redactor.stream(), 0
    for _ in range(50):
        held += len(line) - len(stream.feed(line))
        assert held < 3 * limits.REDACTION_WINDOW_BYTES
