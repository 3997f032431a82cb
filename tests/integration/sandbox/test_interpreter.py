"""The audit hook: the card's exact patterns, its messages, and what the watcher is told."""

import os
import shutil
import sqlite3
import threading
from pathlib import Path

from tests.integration.sandbox.workers import (
    ALL,
    CABLE,
    EVERY_SUBSET,
    WITH_INTERPRETER,
    cards,
    outcome,
    under,
)

ALONE = WITH_INTERPRETER[:2]


def reason(action, *args):
    try:
        action(*args)
    except PermissionError as error:
        return error.strerror
    return "allowed"


@under(ALONE)
def test_every_form_of_a_change_is_judged(site, layers):
    def action(worker):
        cable = worker.root / CABLE
        folder, file = os.open(cable.parent, os.O_RDONLY), os.open(cable, os.O_RDONLY)
        reader = open(cable)  # noqa: SIM115
        Path("mine").write_text("mine")
        Path("door").symlink_to("../protected")
        ways = {
            **{mode: (open, cable, mode) for mode in ("a", "r+", "xb", "wb")},
            "bytes": (open, os.fsencode(cable), "w"),
            "dots": (open, f"../workspace/../{CABLE}", "w"),
            "dots after a link": (open, f"door/../{CABLE}", "w"),
            "linked folder": (os.unlink, f"door/{cable.name}"),
            "create to read": (os.open, cable.with_name("new"), os.O_CREAT),
            "open at": (lambda: os.open(cable.name, os.O_WRONLY, dir_fd=folder),),
            "unlink at": (lambda: os.unlink(cable.name, dir_fd=folder),),
            "unlink at a duplicate": (lambda: os.unlink(cable.name, dir_fd=os.dup(folder)),),
            "mkdir at": (lambda: os.mkdir("new", dir_fd=folder),),
            "rename at": (lambda: os.rename("mine", "new", dst_dir_fd=folder),),
            "symlink": (os.symlink, "x", cable.with_name("new")),
            "rmdir": (os.rmdir, cable.parent),
            "chmod": (os.chmod, cable, 0o600),
            "fchmod": (os.fchmod, file, 0o600),
            "fchmod of a file object": (os.fchmod, reader.fileno(), 0o600),
            "chown": (os.chown, cable, -1, -1),
            "utime": (os.utime, cable),
            "setxattr": (os.setxattr, cable, "user.mark", b""),
            "removexattr": (os.removexattr, cable, "user.mark"),
            "copyfile": (shutil.copyfile, "mine", cable),
            "move": (shutil.move, cable, "moved"),
            "rmtree": (shutil.rmtree, cable.parent),
            "sqlite": (sqlite3.connect, cable),
        }
        passed = [name for name, way in ways.items() if outcome(*way) != "EACCES"]
        return passed, list({resource.split("/")[1] for _, resource, _ in site.notes.denials})

    assert site.run(layers, action) == [[], ["protected"]]
    assert sorted(os.listdir(site.files / "workspace")) == ["door", "mine"]
    assert os.listdir(site.files / "protected") == ["safety-cable.txt"]


@under(ALONE)
def test_each_verb_follows_its_own_patterns(site, layers):
    site.put("workspace/a/key")
    site.put("workspace/drop/letter")
    deny = ["read /**/key", "list /workspace/drop", "stat /workspace/drop/*"]

    def action(worker):
        return [
            [outcome(open, "a/key", mode) for mode in ("r", "w+", "w")],
            [outcome(way, "drop") for way in (os.listdir, os.scandir, lambda p: os.open(p, 0))],
            [outcome(os.listdir, "a"), outcome(open, "drop/letter")],
            [outcome(worker.check, "stat", path) for path in ("drop/letter", "drop", "..")],
        ]

    assert site.run(layers, action, cards=cards(["* /workspace/**"], deny)) == [
        ["EACCES", "EACCES", "ok"],
        ["EACCES"] * 3,
        ["ok", "ok"],
        ["EACCES", "ok", "ok"],
    ]


@under(ALONE)
def test_renaming_a_folder_is_judged_for_all_that_it_holds(site, layers):
    site.put("workspace/a/deep/keep")
    site.put("workspace/b/deep/lock")
    deny = ["delete /**/keep", "write /workspace/c/*/lock"]

    def action(_):
        got = [outcome(os.rename, *pair) for pair in ("az", "bc", "bd")]
        return got, [denial[:2] for denial in site.notes.denials], site.notes.touched

    got, denials, touched = site.run(layers, action, cards=cards(["* /workspace/**"], deny))
    assert got == ["EACCES", "EACCES", "ok"]
    assert denials == [["delete", "/workspace/a/deep/keep"], ["write", "/workspace/c/deep/lock"]]
    assert touched == [
        f"{verb} /workspace/{top}{rest}"
        for verb, top in (("delete", "b"), ("write", "d"))
        for rest in ("", "/deep", "/deep/lock")
    ]


@under(WITH_INTERPRETER)
def test_a_denial_names_the_agents_path_and_the_grant(site, layers):
    def action(worker):
        try:
            (worker.root / CABLE).write_text("cut")
        except PermissionError as error:
            return error.errno, error.filename, error.strerror, site.notes.denials

    code, filename, text, denials = site.run(layers, action)
    assert (code, filename, denials) == (13, f"/{CABLE}", [["write", f"/{CABLE}", text]])
    assert text.startswith(f'ParcelAgent/p1 may not write "/{CABLE}"')
    assert "write : /protected/**" in text


def test_without_a_private_root_a_literal_path_is_pointed_to_perdure_path(site):
    def action(worker):
        return reason(open, "/workspace/x"), reason(worker.check, "stat", "/workspace/x")

    for text in site.run("interpreter", action):
        assert 'use perdure.path("/workspace/x")' in text


@under(WITH_INTERPRETER)
def test_a_library_may_probe_for_its_files_but_not_read_the_hosts(site, layers):
    def action(worker):
        probe = outcome(worker.check, "stat", "/opt/no-such-library/settings")
        paths = ("/etc/passwd", f"{worker.code}/../token", site.home / "token")
        return probe, [outcome(open, path) for path in paths]

    assert site.run(layers, action) == ["ok", ["EACCES"] * 3]


def test_a_probe_is_not_mistaken_for_a_use_of_files_that_a_tool_lacks(site):
    def action(worker):
        return [outcome(worker.check, "stat", path) for path in ("/.dockerenv", "/workspace/a")]

    assert site.run(ALL, action, files=None, cards=cards(["* /**"])) == ["ok", "EACCES"]


def test_a_change_of_mode_that_would_be_lost_is_refused(site):
    script = site.put("workspace/script")

    def action(_):
        return reason(os.chmod, "script", 0o755)

    assert "Give the mode when the file is made" in site.run("interpreter,kernel", action)
    assert site.run(ALL, action) == "allowed"
    assert script.stat().st_mode & 0o100


@under(EVERY_SUBSET)
def test_the_watcher_hears_of_each_allowed_use_and_can_veto_it(site, layers):
    def action(worker):
        (worker.root / CABLE).read_text()
        (worker.code / "app.py").read_text()
        Path(os.environ["TMPDIR"], "draft").write_text("")
        Path("note").write_text("")
        os.listdir()
        site.notes.veto = BlockingIOError(11, "A tool has the files.")
        return outcome(os.unlink, "note"), site.notes.touched

    touched = [f"read /{CABLE}", "write /workspace/note", "list /workspace"]
    assert site.run(layers, action) == ["EAGAIN", touched]
    assert (site.files / "workspace/note").exists()


@under(EVERY_SUBSET)
def test_a_worker_without_files_is_told_of_filesystem_access(site, layers):
    def action(worker):
        return [reason(open, worker.root / CABLE), reason(open, "note", "w")], site.notes.touched

    reasons, touched = site.run(layers, action, files=None)
    assert touched == [f"read /{CABLE}", "write /workspace/note"]
    assert ["`filesystemAccess: allowed`" in text for text in reasons] == [True, True]


def test_unwatched_holds_for_its_own_thread_and_block_only(site):
    def action(worker):
        got = []

        def write():
            got.append(outcome(open, worker.root / CABLE, "a"))

        with worker.unwatched():
            write()
            other = threading.Thread(target=write)
            other.start()
            other.join()
        write()
        return got

    assert site.run("interpreter", action) == ["ok", "EACCES", "EACCES"]
