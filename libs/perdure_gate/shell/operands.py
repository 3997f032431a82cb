"""The paths and hosts among a command's arguments.

Any argument may be a file, so each counts as one unless the program is known to take it as text.
"""

import re
from collections.abc import Iterator

from perdure_gate.shell.findings import Findings
from perdure_gate.shell.places import is_rooted, note_host, note_urls, path_of_file_url, resolve

_NAME_NO_FILES = {
    *("echo", "printf", "export", "declare", "typeset", "local", "readonly", "unset", "read"),
    *("set", "shift", "exit", "return", "sleep", "kill", "which", "type", "tr", "seq", "let"),
}
_SEARCHERS = {"grep", "egrep", "fgrep", "rg", "ag"}
_SEARCH_OPTIONS = "-e --regexp --exclude --exclude-dir -A -B -C -m"
_TEXT_OPTIONS = {
    program: set(options.split())
    for program, options in {
        "git": "-m -am --message --grep --author --format --pretty -S -G",
        "gh": "-t --title -b --body -n --notes -q --jq -S --search",
        "find": "-name -iname -path -ipath -regex -type -maxdepth -mindepth -printf",
        "tar": "--exclude",
        "rsync": "--exclude",
        "curl": "-X --request -A --user-agent",
        **dict.fromkeys(_SEARCHERS, _SEARCH_OPTIONS),
    }.items()
}
_FOLDER_OPTIONS = {
    "git": {"-C"},
    "make": {"-C", "--directory"},
    "tar": {"-C", "--directory"},
    "go": {"-C"},
    "ninja": {"-C"},
    "npm": {"--prefix"},
    "pnpm": {"-C", "--dir"},
    "yarn": {"--cwd"},
}
_COPIERS = {"scp", "rsync", "sftp", "git"}
_DIALLERS = {"ssh", "mosh", "sftp", "ssh-copy-id", "nc", "ncat", "netcat", "telnet", "ftp"}
_DIALLERS |= {"ping", "dig", "nslookup", "host", "traceroute", "nmap"}
_FETCHERS = {"curl", "wget", "http", "https", "xh"}
_FILE_OPTIONS = re.compile(
    r"-[a-zA-Z]*[oOTKidFHbcuE]|--(output.*|upload-file|config|data.*|header|form|cacert|cert|key)"
)
_HOST_OPTIONS = {"-h", "--host", "--hostname"}
_DATABASES = {"psql", "pg_dump", "pg_restore", "mysql", "mysqldump", "redis-cli", "mongosh"}
_TAKE_MORE_THAN_FILES = {*_NAME_NO_FILES, *_DIALLERS, *_FETCHERS, "tar"}

_NAME_ALONE = re.compile(r"[\w./+*-]+")
"""It holds no address, and no second name."""
_IS_URL = re.compile(r"[A-Za-z][\w+.-]{0,30}://")
_REMOTE_FILE = re.compile(r"((?:[^/@:\s]+@)?(?:[\w.-]+|\[[0-9a-fA-F:]+\])):")
_ADDRESS = re.compile(r"(?:[^/@\s]+@)?(?:localhost|\w[\w-]*(?:\.[\w-]+)+\.?)(?::\d+)?(?:[/?]|$)")
_NAME = re.compile(r"(?:[^/@\s]+@)?(?!\d+$)[\w.-]+$")
_SOCKET = re.compile(r"(?i)(?:/dev/(?:tcp|udp)/|(?:tcp|udp|ssl|openssl)[46]?(?:-connect)?:)([^/]+)")
_GIVES_PATTERN = re.compile(r"-\w*[ef]|--(reg|file(?!s-))")
_BEFORE_PATH = re.compile(r"-[a-zA-Z]+?(?=[/~.@])")
_NAMED = re.compile(r"[\w.-]*(?:=[@<]?|@)")
_SEPARATORS = re.compile(r"[=:,;@<]")


def note_file(text: str, cwd: str, home: str, found: Findings) -> str:
    found.spend(chars=len(text) + len(cwd))
    path = resolve(text, cwd, home)
    found.paths[path] = None
    if text.startswith("~/") and ".." in text:
        # The shell left this tilde, so it may be the name of a folder.
        found.paths[resolve(f"./{text}", cwd, home)] = None
    if text.startswith("/dev/") and (socket := _SOCKET.match(text)):
        note_host(socket[1], found)
    return path


def note_operands(program: str, args: list[str], cwd: str, home: str, found: Findings) -> None:
    folders, takes_only_files = [cwd], program not in _TAKE_MORE_THAN_FILES
    for option, text in _operands(program, args):
        if not option and takes_only_files and _NAME_ALONE.fullmatch(text):
            note_file(text, folders[-1], home, found)
            continue
        note_urls(text, found)
        if option in _FOLDER_OPTIONS.get(program, ()):
            folder = note_file(text, folders[-1], home, found)
            # Some of tar's files are still looked for where it began.
            folders = [cwd, folder] if program == "tar" else [folder]
        elif not _note_address(program, option, text, found):
            for name in _file_names(text):
                if is_rooted(name) or program not in _NAME_NO_FILES:
                    for folder in folders:
                        note_file(name, folder, home, found)


def _operands(program: str, args: list[str]) -> Iterator[tuple[str, str]]:
    """Each argument that is no option, or an option's value, with the option just before it."""
    text_options = _TEXT_OPTIONS.get(program, set())
    pattern_is_next = program in _SEARCHERS and not any(map(_GIVES_PATTERN.match, args))
    option, ended = "", False
    for arg in args:
        if arg.startswith("-") and not ended:
            ended = arg == "--"
            option, equals, value = arg.partition("=")
            if not arg.startswith("--") and (attached := _BEFORE_PATH.match(arg)):
                # In `-xf/a` and `-Isrc/a` alike, nothing says where the letters end.
                if attached.end() > 2 and arg[:2] not in text_options:
                    yield arg[:2], arg[2:]
                option, equals, value = attached[0], "=", arg[attached.end() :]
            elif not arg.startswith("--") and arg[:2] in _FOLDER_OPTIONS.get(program, ()):
                option, equals, value = arg[:2], arg[2:], arg[2:]
            if not equals:
                continue
            arg = value
        elif pattern_is_next and option not in text_options:
            pattern_is_next, option = False, ""
            continue
        # What looks like an option's text is a file after all if that option took none.
        if option not in text_options or (is_rooted(arg) and program == "git" and " " not in arg):
            yield option, arg
        option = ""


def _note_address(program: str, option: str, text: str, found: Findings) -> bool:
    """Whether the argument is surely an address, and so no file of this machine."""
    if _IS_URL.match(text) and not path_of_file_url(text):
        return "/../" not in text
    remote = _REMOTE_FILE.match(text)
    if remote and program in _COPIERS and (program != "git" or "@" in remote[1]):
        note_host(remote[1], found)
    elif program == "socat" and (socket := _SOCKET.match(text)):
        note_host(socket[1], found)
    elif _is_address(program, option, text):
        note_host(text.partition("/")[0], found)
    return False


def _is_address(program: str, option: str, text: str) -> bool:
    if program in _DIALLERS:
        return not option.endswith(("i", "F", "l", "E", "S")) and bool(_NAME.match(text))
    if program in _FETCHERS:
        return not _FILE_OPTIONS.fullmatch(option) and bool(_ADDRESS.match(text))
    return (program in _DATABASES and option in _HOST_OPTIONS) or option == "-connect"


def _file_names(text: str) -> list[str]:
    """The argument, and what it holds: `if=FILE`, `@FILE`, `name=@FILE`, `FILE:/mount`."""
    if not text or "\n" in text:
        return [text] if is_rooted(text) or "/../" in text else []
    if path := path_of_file_url(text):
        return [path]
    if not _SEPARATORS.search(text) or text.startswith(("{", "[", "$")):
        return [text]
    names = [text]
    if named := _NAMED.match(text):
        names.append(text[named.end() :])
        names.append(path_of_file_url(names[-1]) or "")
    if " " not in text and "://" not in text:
        names += _SEPARATORS.split(text)[1 if named else 0 :]
    return [name for name in names if name]
