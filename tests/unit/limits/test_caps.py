"""Past a limit, every reader refuses: without running out of memory or time, and saying why."""

import json
import subprocess
import sys

import pytest

from perdure_contracts import limits


def doubling(item):
    lines = (f"a{n + 1}: &a{n + 1} {item.replace('*', f'*a{n}')}\n" for n in range(30))
    return "a0: &a0 {k: v}\n" + "".join(lines)


DEEP = "[" * 100_000 + "]" * 100_000
HUGE = None
"""A file that is several times the cap on memory."""

INPUTS = {
    "aliases": doubling("[*, *]"),
    "merges": doubling("{<<: [*, *]}"),
    "aliased text": f"a: &a {'x' * 50_000}\nb: [{'*a,' * 100}]",
    "a cycle": "a: &a [*a, *a]",
    "deep YAML": "a:\n" + "- " * 100_000,
    "deep JSON": f'{{"a": {DEEP}}}',
    "deep JSON with comments": '// a\n{"a": ' + "[/**/" * 40_000,
    "crowded": '{"a": [' + "{}," * 10_000_000 + "0]}",
    "deep TOML": f"a = {DEEP}",
    "deep TOML keys": "a." * 100_000 + "a = 1",
    "long": "# a\n" * limits.COMMENTED_SETTINGS_CHARS,
    "huge": HUGE,
}

_YAML = {
    "aliases": "aliases written out",
    "merges": "aliases written out",
    "aliased text": "aliases written out",
    "a cycle": "alias",
    "deep YAML": "nested more than 32 deep",
    "huge": "too large",
}
_CROWDED = {"crowded": "more than 4,000,000 values"}
REFUSALS = {
    ("manifest", "perdure.yaml"): _YAML,
    ("rules", "rules.yaml"): _YAML,
    ("guard's rules", "rules.yaml"): _YAML,
    ("jail policy", "jail.yaml"): _YAML,
    ("settings", "config.yaml"): _YAML | {"long": "only plain JSON"},
    ("settings", "config.toml"): {"deep TOML": "nested", "deep TOML keys": "nested"},
    ("settings", "mcp.json"): {"deep JSON": "nested", "deep JSON with comments": "nested"},
    ("scan", "config.yaml"): dict.fromkeys(["aliases", "merges", "long", "huge"], "unreadable"),
    ("scan", "mcp.json"): {"deep JSON": "unreadable"},
    ("arguments", "args.json"): {"deep JSON": "recursion limit", "huge": "too large"},
    ("script", "script.jsonl"): {"deep JSON": "recursion limit", "huge": "too large"},
    ("export", "record.jsonl"): {"deep JSON": "not the header", "huge": "not the header"},
    ("call", "calls.jsonl"): {"deep JSON": "nested too deep", "huge": "A call may take"},
    ("hook", "payload"): {"deep JSON": "nested more than 100", "huge": "more than 64 MiB"}
    | _CROWDED,
    ("mcp", "message"): {"deep JSON": "while decoding a JSON array"} | _CROWDED,
    ("body", "body"): {"deep JSON": "recursion limit", "huge": "this route's limit"} | _CROWDED,
}


@pytest.fixture(scope="module")
def capped(pytestconfig, tmp_path_factory):
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "cwd": pytestconfig.rootpath,
        "env": {"HOME": str(tmp_path_factory.mktemp("home"))},
    }
    with subprocess.Popen([sys.executable, "-m", "tests.support.capped"], **options) as process:

        def read(reader, path):
            process.stdin.write(json.dumps([reader, str(path)]).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        yield read


@pytest.mark.parametrize(("reader", "name"), REFUSALS)
def test_what_is_past_a_limit_is_refused_within_the_caps(capped, tmp_path, reader, name):
    for kind, cause in REFUSALS[reader, name].items():
        with (tmp_path / name).open("w") as file:
            file.write(INPUTS[kind] or "text")
            if INPUTS[kind] is HUGE:
                file.truncate(2048 * limits.MIB)
        said = capped(reader, tmp_path / name)
        (tmp_path / name).unlink()
        assert cause in said, kind
