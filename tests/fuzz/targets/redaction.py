"""Any bytes, held to what docs/redaction.md says of placeholders."""

import json

from perdure_gate.redaction import Redactor
from tests.support.clients import TOKEN
from tests.support.planted import planted

_TEXTS = [each.text for each in planted(0)]
SEEDS = [text.encode() for text in _TEXTS[::2]]
SEEDS += [json.dumps({"a": [text, 1], "password": "b"}).encode() for text in _TEXTS[-12:]]
WORDS = r"""
password= "token": secret: --password -p -u :// @ ${ :- } < > </ \" \\ \n \u0022 \ud83d %40 , [ ] {
[REDACTED:secret:0123456789ab] [REDACTED: -----BEGIN -----END Bearer Tel: +44 SSN 4111111111111111
"""

_redactor = Redactor("k" * 32, {"order": r"ORD-\d+"}, ["open sesame"])


def check(data):
    cleaned, findings = _redactor.data(data)
    assert (cleaned != data) == bool(findings)
    stream, cut = _redactor.stream(), len(data) // 3
    assert stream.feed(data[:cut]) + stream.feed(data[cut:]) + stream.close() == cleaned

    text = data.decode(errors="surrogateescape")
    assert TOKEN not in _redactor.text(f"{text} {TOKEN} {text}").value
    assert isinstance(json.loads(_redactor.json(json.dumps(text)).value), str)
    try:
        value = json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return
    again = json.loads(_redactor.json(text).value, parse_int=float)
    assert isinstance(again, type(value) | str)
