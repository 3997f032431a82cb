import subprocess

import pytest

from perdure_sandbox.jail.git_config import first_running_change, parse

TEXTS = [
    b"[core]\n\thooksPath = .husky\n",
    b'\xef\xbb\xbf[Core] HooksPath="a b" # c\r\n[a.B]k\n',
    b'[remote "o\\"x"]\nurl = a\\\n  b ; c\n[x]y = "#;" z\\t\\n  \n',
    b"[user]\nname = a\\\n[core]\nhooksPath = b\n",
    b"[user]\nname = a # \\\n[core]\nhooksPath = b\n",
    b"[user]\nname = a\\\\\n[core] hooksPath =\n;[a]\n[b]c=\xc3\xa9",
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_file_is_read_as_git_reads_it(text):
    command = ["git", "config", "--file", "-", "--list", "--null"]
    listed = subprocess.run(command, input=text, capture_output=True, check=True).stdout.decode()
    entries = (entry.partition("\n") for entry in listed.split("\0")[:-1])
    assert parse(text) == [(name, value if has else "true") for name, has, value in entries]


@pytest.mark.parametrize("text", [b"[a", b'[a "b', b'[a]b="c', b"[a]b c", b"[a]b=\\q", b"[a]b=\0"])
def test_what_git_might_read_otherwise_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse(text)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        (b"[core]hooksPath=a", b'[core]hooksPath=a\n[branch "main"]remote=origin', None),
        (b"[core]hooksPath=a", b"[core]hooksPath=b", "core.hookspath"),
        (b"[core]hooksPath=a", b"", "core.hookspath"),
        (b"[core]hooksPath=a\nhooksPath=b", b"[core]hooksPath=b\nhooksPath=a", "core.hookspath"),
        (b"", b'[includeIf "gitdir:/"]path=a', "includeif.gitdir:/.path"),
        (b"", b'[submodule "a"]update=!sh', "submodule.a.update"),
    ],
)
def test_only_a_change_to_what_git_runs_is_named(old, new, name):
    assert first_running_change(parse(old), parse(new)) == name
