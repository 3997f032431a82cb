import json

from perdure_cli.replaying.bodies import difference


def test_only_the_changed_line_of_a_long_prompt_is_shown():
    def body(rule):
        return json.dumps({"prompt": "\n".join([*"abcdef", rule, *"uvwxyz"])}).encode()

    shown = difference(body("Be kind."), body("Sé breve.")).splitlines()[1:]
    assert shown == [" f\\n", "-Be kind.\\n", "+Sé breve.\\n", " u\\n"]


def test_a_body_need_not_be_json_or_text():
    assert difference(b"\xff=1", b"\xff=2").splitlines()[1:] == ["-\\xff=1", "+\\xff=2"]


def test_a_long_difference_is_cut_and_says_so():
    assert difference(b"", b"line\n" * 100).endswith("+line\nAnd 60 more lines.")


def test_json_that_differs_only_in_form_is_said_to():
    assert "only in their spacing" in difference(b'{"a":1}', b'{"a": 1}')
