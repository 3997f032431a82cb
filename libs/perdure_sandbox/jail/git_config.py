"""Git's configuration files: what they set, and which settings make git run a program."""

import os

Setting = tuple[str, str]
"""A name such as `remote.origin.url`, with its first and last parts in lower case, and a value."""

_ESCAPES = {"\n": "", "n": "\n", "t": "\t", "b": "\b", "\\": "\\", '"': '"'}
_SPACE = " \t\r"

_RUNNING_SECTIONS = {"alias", "filter", "hook", "include", "includeif", "pager", "protocol"}
_RUNNING_ENDINGS = """
    askpass browser cmd command difffilter driver editor external fsmonitor gitproxy helper
    hook hookspath pager .path program receivepack smtpserver templatedir textconv tunnel
    uploadpack .vcs core.worktree
"""


def parse(data: bytes) -> list[Setting]:
    """Raises ValueError for what git would not read, or might read in another way."""
    text = os.fsdecode(data.removeprefix(b"\xef\xbb\xbf")).replace("\r\n", "\n") + "\n\n"
    if "\0" in text:
        raise ValueError("it holds a null byte")
    settings, section, at = [], "", 0
    while at < len(text):
        if text[at] in _SPACE or text[at] == "\n":
            at += 1
        elif text[at] in "#;":
            at = text.index("\n", at)
        elif text[at] == "[":
            section, at = _section(text, at + 1)
        else:
            name, at = _name(text, at, "-")
            while text[at] in _SPACE:
                at += 1
            if text[at] not in "=\n":
                raise ValueError(f"{name} has no value")
            value, at = _value(text, at + 1) if text[at] == "=" else ("true", at)
            settings.append((f"{section}.{name}", value))
    return settings


def first_running_change(old: list[Setting], new: list[Setting]) -> str | None:
    """The name of a setting that differs between the two, and that chooses a program to run."""
    before, after = (list(filter(_runs, settings)) for settings in (old, new))
    if before == after:
        return None
    added = (setting for setting in after if setting not in before)
    removed = (setting for setting in before if setting not in after)
    # If there is neither, they have changed their order, or one is there twice.
    name, _ = next(added, None) or next(removed, None) or before[0]
    return name


def _runs(setting: Setting) -> bool:
    name, value = setting
    return (
        name.partition(".")[0] in _RUNNING_SECTIONS
        or name.endswith(tuple(_RUNNING_ENDINGS.split()))
        or value.startswith(("!", "ext::"))
    )


def _name(text: str, start: int, signs: str) -> tuple[str, int]:
    at = start
    while text[at].isascii() and (text[at].isalnum() or text[at] in signs):
        at += 1
    if at == start:
        raise ValueError("a name is missing")
    return text[start:at].lower(), at


def _section(text: str, at: int) -> tuple[str, int]:
    name, at = _name(text, at, "-.")
    if text[at] in _SPACE:
        while text[at] in _SPACE:
            at += 1
        if text[at] != '"':
            raise ValueError(f"the section {name} has no quotes")
        name += "."
        while text[at := at + 1] != '"':
            at += text[at] == "\\"
            if text[at] == "\n":
                raise ValueError("a section's name does not end")
            name += text[at]
        at += 1
    if text[at] != "]":
        raise ValueError("a section's name does not end")
    return name, at + 1


def _value(text: str, at: int) -> tuple[str, int]:
    value, spaces, quoted = "", "", False
    while (sign := text[at]) != "\n":
        at += 1
        if not quoted and sign in "#;":
            return value, text.index("\n", at)
        if not quoted and sign in _SPACE:
            spaces += sign if value else ""
            continue
        if sign == "\\":
            if text[at] not in _ESCAPES:
                raise ValueError("a value has an unknown escape")
            sign, at = _ESCAPES[text[at]], at + 1
        elif sign == '"':
            sign, quoted = "", not quoted
        value, spaces = value + spaces + sign, ""
    if quoted:
        raise ValueError("a quote is not closed")
    return value, at
