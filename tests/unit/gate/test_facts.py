import subprocess
import sys

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool, User
from perdure_gate.facts import facts_of


def facts(args, kind="other", name="tool", cwd="/work"):
    tool = Tool(name=name, kind=kind)
    return facts_of(Call(tool=tool, args=args, cwd=cwd, user=User(home="/home/ann")))


@pytest.mark.parametrize(
    "args",
    [
        {"anything": "/home/ann/a b"},
        {"a": [{"b": [1, None, "~/x/../a b"]}]},
        {"a": "$HOME/a b"},
        {"a": "file://localhost/home/ann/a%20b"},
        {"files": {"/home/ann/a b": "text"}},
        {"path": "/*** Begin Patch/../home/ann/a b"},
        {"a": "/" + "x/../" * 5000 + "home/ann/a b"},
    ],
)
def test_a_tool_that_nobody_knows_names_a_path_with_no_working_folder(args):
    found = facts(args, cwd="")
    assert (found.paths, found.opaque, found.commands) == (["/home/ann/a b"], False, [])


@pytest.mark.parametrize("key", ["path", "file_path", "TargetFile", "paths", "directories", "dest"])
def test_a_relative_path_counts_under_a_key_that_says_it_is_one(key):
    assert facts({key: ["../a"], "name": "b"}).paths == ["/a"]
    assert facts({key: "a"}, cwd="").paths == ["./a"]


def test_a_windows_path_is_given_with_slashes():
    assert facts({"path": r"..\b"}, cwd=r"c:\work\a").paths == ["C:/work/b"]


def test_prose_and_a_files_content_name_no_path():
    prose = {"note": "see /srv/keys/a", "code": "/* a */ b", "log": "/srv/a\nfailed"}
    assert facts(prose).paths == []
    written = facts({"path": "a", "content": "/srv/a", "new_string": "https://a.example"}, "write")
    assert (written.paths, written.hosts) == (["/work/a"], [])


def test_a_patch_names_each_of_its_files():
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: /b\n+/srv/c\n*** End Patch"
    assert facts({"command": patch}, "write").writes == ["/work/a", "/b"]


@pytest.mark.parametrize(
    ("args", "hosts"),
    [
        ({"urls": ["https://a.example@B.example:1/c"]}, ["b.example"]),
        ({"prompt": "Compare https://a.example, and (http://[::1]:80/)."}, ["a.example", "::1"]),
        ({"url": "https://a.example\\@b.example/"}, ["a.example", "b.example"]),
        ({"url": "https://%61。example/"}, ["a.example"]),
        ({"url": "https://a" + "\xad" * 300 + "b\u200b.%C2%ADexample/"}, ["ab.example"]),
        ({"url": "https://ⓐ.example/"}, ["a.example"]),
        ({"url": "https://ทำ.example/"}, ["xn--o3c8c0d.example"]),
        ({"url": "https://a.com\u037a.example/"}, ["a.com\u037a.example".encode("idna").decode()]),
        ({"url": "https://ที่.example/"}, ["xn--o3c", "ที่.example".encode("idna").decode()]),
        ({"prompt": "See “https://a.example”."}, ["a.example"]),
        ({"url": "a.example/b", "db_host": "c.example:5432"}, ["a.example", "c.example"]),
        ({"to": "ann@a.example"}, []),
    ],
)
def test_hosts_come_from_addresses_anywhere(args, hosts):
    assert facts(args).hosts == hosts


@pytest.mark.parametrize(
    ("kind", "name", "writes"),
    [
        ("read", "Read", False),
        ("write", "Edit", True),
        ("mcp", "listDirectory", False),
        ("mcp", "find_and_replace", True),
        ("other", "knife", True),
    ],
)
def test_a_tool_may_write_unless_its_kind_or_its_name_says_otherwise(kind, name, writes):
    assert facts({"path": "/a"}, kind, name).writes == ["/a"] * writes


def test_a_path_is_found_at_any_depth_and_after_many_rows():
    deep = "/a"
    for _ in range(5000):
        deep = [deep]
    found = facts({"rows": [{"n": n, "s": "b"} for n in range(10_000)], "deep": deep})
    assert (found.paths, found.opaque) == (["/a"], False)


def test_arguments_too_many_to_read_are_opaque():
    found = facts({"rows": [0] * limits.ARGUMENT_VALUES + ["/a"], "path": "/b"})
    assert (found.paths, found.opaque) == (["/b"], True)


@pytest.mark.parametrize("args", [{}, {"command": 1}, {"command": []}, {"command": ["a", 1]}])
def test_a_shell_call_with_no_command_to_read_is_opaque(args):
    assert facts(args, "shell").opaque


def test_powershell_is_opaque():
    assert facts({"command": "ls"}, "shell", "PowerShell").opaque


def test_the_parser_is_not_loaded_until_a_shell_call_comes():
    script = "import sys, perdure_gate.facts; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
