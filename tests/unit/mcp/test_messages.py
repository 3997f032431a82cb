import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure_contracts.mcp import Fault
from perdure_guard.loopback import events
from perdure_guard.mcp import messages
from perdure_guard.mcp.arguments import Parameters

CALL = '"id":1,"method":"tools/call"'


@pytest.mark.parametrize(
    "text",
    [
        '{"id":1,"method":"tools/call","method":"ping"}',
        '{"id":1,"method":"tools/call","\\u006dethod":"ping"}',
        '{"id":1,"method":"ping","Method":"tools/call"}',
        '{"id":1,"method":"ping","method\\u0000":"tools/call"}',
        '{"id":1,"method":"Tools/Call","params":{"name":"rm"}}',
        '{"id":1,"method":"tools/call ","params":{"name":"rm"}}',
        '{"id":1,"method":["tools/call"],"params":{"name":"rm"}}',
        '{"method":"tools/call","params":{"name":"rm"}}',
        '{"id":null,"method":"tools/call","params":{"name":"rm"}}',
        '[[{"id":1,"method":"tools/call","params":{"name":"rm"}}]]',
        '{"id":1,"method":"ping"}{"id":2,"method":"tools/call","params":{"name":"rm"}}',
        '{CALL,"params":{"name":"ls"},"param\u017f":{"name":"rm"}}',
        '{CALL,"params":{"name":"ls","NAME":"rm"}}',
        '{CALL,"params":{"name":"rm\\u0000x"}}',
        '{CALL,"params":{"name":["rm"]}}',
        '{CALL,"params":["rm",{}]}',
        '{CALL,"params":{"name":"rm","Arguments":{"path":"/"}}}',
        '{CALL,"params":{"name":"rm","arguments":"{\\"path\\":\\"/\\"}"}}',
        '{CALL,"params":{"name":"rm","arguments":{"in":[{"path":"/","path":"a"}]}}}',
        '{CALL,"params":{"name":"pay","arguments":{"amount":NaN}}}',
        '{CALL,"params":{"name":"pay","arguments":{"amount":1e999}}}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_what_another_parser_could_read_as_another_call_is_refused(text):
    with pytest.raises(Fault):
        messages.from_client(text.replace("CALL", CALL).encode())


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "latin-1"])
def test_only_utf8_is_read(encoding):
    with pytest.raises(Fault, match="UTF-8"):
        messages.from_client('{"id":1,"method":"é"}'.encode(encoding))


def test_a_careless_servers_message_reaches_the_client_as_it_was_read():
    body, raw = messages.from_server(b'{"id":1,"result":{"a":"hidden","a":"seen\xff"}}')
    assert json.loads(raw) == body == {"id": 1, "result": {"a": "seen\ufffd"}}
    assert b"hidden" not in raw
    assert messages.from_server(b'{"id":1,"Result":{"a":"hidden"}}') is None


@pytest.mark.parametrize(
    ("args", "is_ambiguous"),
    [
        ({"path": "a", "options": {"force": True}, "other": [{"x": 1}, {"X": 1}]}, False),
        ({"path": "a", "PATH": "/"}, True),
        ({"Path": "/"}, True),
        ({"options": {"Force": True}}, True),
        ({"other": [{"k": 1, "\u212a": 2}]}, True),
    ],
)
def test_keys_that_differ_only_by_case_are_ambiguous(args, is_ambiguous):
    schema = {"properties": {"path": {}, "options": {"properties": {"force": {}}}}}
    assert bool(Parameters.of(schema).ambiguity(args)) == is_ambiguous


@pytest.mark.parametrize(
    ("header", "value", "agrees"),
    [
        ("eu", "eu", True),
        ("=?base64?w6k=?=", "é", True),
        ("42.0", 42, True),
        ("true", True, True),
        ("us", "eu", False),
        ("1", True, False),
        ("many", 42, False),
        ("=?base64?*?=", None, False),
    ],
)
def test_a_header_must_say_what_its_argument_does(header, value, agrees):
    schema = {"properties": {"in": {"properties": {"region": {"x-mcp-header": "Region"}}}}}
    try:
        Parameters.of(schema).check_headers({"in": {"region": value}}, {"mcp-param-region": header})
    except Fault:
        assert not agrees
    else:
        assert agrees


@given(
    st.lists(st.lists(st.sampled_from([b"a", b"", b" b", b"c:d"]), min_size=1), max_size=4),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.integers(1, 30),
)
def test_events_are_found_however_a_stream_is_cut_and_no_byte_changes(data, end, size):
    stream = b"".join(b"".join(b"data: " + line + end for line in lines) + end for lines in data)
    splitter = events.Splitter()
    found = [e for n in range(0, len(stream), size) for e in splitter.feed(stream[n : n + size])]
    assert b"".join(found) + splitter.rest == stream
    assert [events.data_of(events.fields_of(e)) for e in found] == [b"\n".join(d) for d in data]
