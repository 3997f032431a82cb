"""The files that well-known programs create, change or delete."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile

_CHANGE_ALL = {
    *("rm", "rmdir", "unlink", "shred", "trash", "rimraf", "tee", "sponge", "touch"),
    *("truncate", "chmod", "chown", "chgrp", "chattr", "setfacl", "patch", "gzip", "xz", "bzip2"),
    *("vi", "vim", "nvim", "nano", "emacs", "ed", "ex", "sudoedit"),
}
_COPIERS = {"cp", "mv", "ln", "install", "rsync", "scp"}
_IN_PLACE = re.compile(r"-[a-zA-Z0-9]*i|--in-?place")
_EDIT_IN_PLACE = {"sed", "gsed", "perl", "ruby", "yq", "awk", "gawk"}
_OUTPUT_OPTIONS = {
    program: re.compile(options)
    for program, options in {
        "curl": r"-[a-zA-Z]*o|--output|--output-dir",
        "wget": r"-[a-zA-Z]*[OP]|--output-document|--directory-prefix",
        "dd": "of",
        "sort": "-o|--output",
        "openssl": "-out|-keyout",
        "ssh-keygen": "-f",
        "unzip": "-d",
    }.items()
}
_ELSEWHERE = re.compile("[^/]*:")
_GIT_VERBS = {"rm", "mv", "checkout", "restore"}
_CHANGERS = {*_CHANGE_ALL, *_COPIERS, *_EDIT_IN_PLACE, *_OUTPUT_OPTIONS, "find", "tar", "git"}


def changed_files(program: str, args: list[str], home: str) -> Iterable[str]:
    if program not in _CHANGERS:
        return []
    options = [arg for arg in takewhile("--".__ne__, args) if arg.startswith("-")]
    operands = [arg for arg in args if arg and arg != "--" and not arg.startswith("-")]
    valued = [*pairwise(args), *(arg.partition("=")[::2] for arg in args)]
    valued += [(option[:2], option[2:]) for option in options]
    if program == "rsync" and any(option.startswith("--delete") for option in options):
        return [target for target in operands[-1:] if not _ELSEWHERE.match(target)]
    if program in _COPIERS:
        return _copied(program, operands, valued, home)
    if program in _CHANGE_ALL or (program in _EDIT_IN_PLACE and any(map(_IN_PLACE.match, options))):
        return operands
    if output := _OUTPUT_OPTIONS.get(program):
        return [value for name, value in valued if output.fullmatch(name) and value.strip("-")]
    if program == "find" and "-delete" in args:
        return list(takewhile(lambda arg: not arg.startswith(("-", "(", "!")), args)) or ["."]
    if program == "tar" and args and re.match(r"-?[a-zA-Z]*x|--extract", args[0]):
        return [value for name, value in valued if name in ("-C", "--directory") and value]
    if program == "git" and args[:1] and args[0] in _GIT_VERBS and "--cached" not in args:
        return operands[1:]
    return []


def _copied(
    program: str, operands: list[str], valued: list[tuple[str, str]], home: str
) -> Iterator[str]:
    """The target may be a file, or a folder to put the others in."""
    folders = [value for name, value in valued if name in ("-t", "--target-directory") and value]
    if folders and program not in ("rsync", "scp"):
        target, sources = folders[-1] + "/", [name for name in operands if name != folders[-1]]
    elif len(operands) > 1:
        *sources, target = operands
    else:
        return
    if program in ("rsync", "scp") and _ELSEWHERE.match(target):
        return
    yield from (f"{target}/{posixpath.basename(source.rstrip('/'))}" for source in sources)
    if not target.endswith("/") and target not in (".", "..", home):
        yield target
    if program == "mv":
        yield from sources
