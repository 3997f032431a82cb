from perdure_cli.entry_lines import describe

AT = {"index": 7, "at": "2026-01-02T03:04:05.678901Z"}


def test_a_call_reads_as_its_tool_and_arguments():
    entry = AT | {"kind": "start", "tool": "knife", "args": {"target": "é"}}
    expected = '    7  2026-01-02 03:04:05.678  start    knife {"target": "é"}'
    assert describe(entry, full=False) == expected


def test_an_agents_text_cannot_begin_a_line():
    entry = AT | {"kind": "log", "text": "a\n    8  forged"}
    assert "\n" not in describe(entry, full=True)


def test_long_values_and_tracebacks_are_shown_only_in_full():
    error = {"type": "ValueError", "message": "x" * 500, "traceback": "first\nsecond"}
    entry = AT | {"kind": "finish", "invocation": 1, "outcome": "error", "error": error}
    assert describe(entry, full=False).endswith("x...")
    assert describe(entry, full=True).endswith("x" * 500 + "\n        | first\n        | second")


def test_a_kind_from_a_later_release_shows_its_fields():
    assert describe(AT | {"kind": "snapshot", "size": 3}, full=False).endswith("snapshot size=3")
