"""Reads an expression's strings, and hides them from cel-python's lexer.

That lexer takes exponential time on a string with many escapes and no end, misreads `r"\\"`, loses
the position of `true` and `false`, and refuses the comma that may end a list.
"""

import re

from perdure_gate.cel.tree import Fault, Invalid

_TOKEN = re.compile(
    r"""
      (?P<blank> //[^\n]* | ,(?=(?>\s|//[^\n]*+)*+[\]}]) )
    | (?P<bytes> (?:[bB][rR]?|[rR][bB])["'] )
    | [rR] (?P<raw_quote>"{3}|'{3}) (?P<long_raw>.*?) (?P=raw_quote)
    | [rR] (?P<raw> "[^"\n\r]*" | '[^'\n\r]*' )
    | (?P<quote>"{3}|'{3}) (?P<long>(?:\\.|[^\\])*?) (?P=quote)
    | (?!"{3}|'{3}) (?P<short> "(?:\\.|[^"\\\n\r])*" | '(?:\\.|[^'\\\n\r])*' )
    | (?P<unclosed> ["'] )
    | (?P<word> \w+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL
)
_LETTERS = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_SURROGATE = re.compile("[\ud800-\udfff]")


def masked(text: str) -> tuple[str, dict[int, str | bool]]:
    """`text` with a plain string as long in place of each literal, and their values by offset."""
    if half := _SURROGATE.search(text):
        raise Invalid(Fault(half.start(), "This is half a character. Write the whole of it."))
    values: dict[int, str | bool] = {}

    def mask(token: re.Match[str]) -> str:
        if token["blank"]:
            return " " * len(token[0])
        if token["word"] not in (None, "true", "false"):
            return token[0]
        values[token.start()] = _value(token)
        return '"' + "_" * (len(token[0]) - 2) + '"'

    return _TOKEN.sub(mask, text), values


def _value(token: re.Match[str]) -> str | bool:
    match token.lastgroup:
        case "word":
            return token[0] == "true"
        case "long_raw":
            return token["long_raw"]
        case "raw":
            return token["raw"][1:-1]
        case "long":
            return _unescaped(token["long"], token.start("long"))
        case "short":
            return _unescaped(token["short"][1:-1], token.start() + 1)
        case "bytes":
            raise Invalid(Fault(token.start(), "Bytes are not supported. Use a string."))
    fault = 'This string does not end. Close its quotes. YAML drops what follows " #" on a line.'
    raise Invalid(Fault(token.start(), fault))


def _unescaped(text: str, at: int) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[5] in _LETTERS:
            return _LETTERS[escape[5]]
        if escape[5] is not None:
            fault = 'CEL has no such escape. Double the backslash, or write a raw string: r"\\d+".'
            raise Invalid(Fault(at + escape.start(), fault))
        code = int(escape[1], 8) if escape[1] else int(escape[0][2:], 16)
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            fault = "This escape stands for no character. Write the character itself."
            raise Invalid(Fault(at + escape.start(), fault))
        return chr(code)

    return _ESCAPE.sub(character, text)
