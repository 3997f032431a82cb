"""Each `perdure` command in the manual is one that the real command line takes. None is run."""

import re
import shlex

import pytest
import typer

from perdure_cli.app import COMMANDS, app, commands_of
from tests.support.manual import PAGES, blocks, prose

_SEPARATOR = re.compile(r"\0[|;&()]+(?=\0)")
_REDIRECTION = re.compile(r"\0[<>]+&?\0[^\0]*")


def command_lines(block):
    """The words after each `perdure`, up to the end of its part of the line."""
    for line in block.text.replace("\\\n", " ").splitlines():
        if "perdure " not in line or (block.language == "console" and line[0] != "$"):
            continue
        lexer = shlex.shlex(line.replace(" 2>", " >"), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for part in _SEPARATOR.split(_REDIRECTION.sub("", "\0".join(["", *lexer, ""]))):
            words = [word for word in part.split("\0") if word]
            while words and (words[0] in ("$", "sudo") or re.match(r"\w+=", words[0])):
                del words[0]
            if words[:1] == ["kubectl"] and "--" in words:
                words = words[words.index("--") + 1 :]
            if words and words[0].rpartition("/")[2] == "perdure":
                yield words[1:]


def find(words):
    """The command that the first words name, and the rest of them."""
    if not words or words[0] not in COMMANDS:
        return typer.main.get_command(app), words
    command = commands_of(COMMANDS[words[0]][0])
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def fault_of_line(words):
    command, rest = find(words)
    if fault := _unknown_subcommand(command, rest):
        return fault
    try:
        command.make_context("perdure", rest)
    except typer.Exit:  # It has printed its help.
        return None
    except Exception as error:  # noqa: BLE001 - typer does not export its usage errors
        return error.format_message()
    return None


def fault_of_mention(text):
    """In prose a command may lack its arguments, and may have brackets round its options."""
    command, rest = find(text.partition(" -- ")[0].split())
    known = {"--help"} | {name for one in command.params for name in one.opts + one.secondary_opts}
    unknown = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(rest))) - known
    return _unknown_subcommand(command, rest) or " ".join(sorted(unknown))


def _unknown_subcommand(command, rest):
    if hasattr(command, "commands") and rest and re.fullmatch(r"[a-z][a-z-]*", rest[0]):
        return f"No such command: {rest[0]}"
    return None


def test_every_command_line_parses(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "invocations.jsonl").touch()
    monkeypatch.chdir(tmp_path)  # Some options insist that their paths exist.
    lines = [(block, words) for block in blocks("sh", "console") for words in command_lines(block)]
    assert len(lines) > 50
    assert [
        f"{at}: {words}: {fault}" for at, words in lines if (fault := fault_of_line(words))
    ] == []


def test_every_command_and_option_that_the_prose_names_exists():
    named = [
        (page.name, text)
        for page in PAGES
        for text in re.findall(r"`(?:\w+=\S+ )*perdure ([^`]+)`", prose(page))
    ]
    assert len(named) > 100
    assert [
        f"{at}: {text}: {fault}" for at, text in named if (fault := fault_of_mention(text))
    ] == []


@pytest.mark.parametrize(
    "line", ["depoly shop", "deploy", "deploy a b", "agent updat x", "up --executors two", "up --x"]
)
def test_a_wrong_line_is_noticed(line):
    assert fault_of_line(line.split())


@pytest.mark.parametrize("text", ["depoly", "holds aprove ID", "up [--executor N]"])
def test_a_wrong_mention_is_noticed(text):
    assert fault_of_mention(text)
