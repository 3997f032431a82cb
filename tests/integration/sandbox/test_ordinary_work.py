"""What must keep working inside, whichever layers are on."""

import ast
import asyncio
import concurrent.futures.thread
import os
import resource
import shutil
import sqlite3
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_sandbox import seccomp
from perdure_sandbox.layers import Layer, probe
from perdure_sandbox.worker import is_scaffolding
from tests.integration.sandbox.workers import (
    ALL,
    CABLE,
    EVERY_SUBSET,
    WITH_KERNEL,
    cards,
    forked,
    in_c,
    outcome,
    python,
    under,
)


def agents_own(files):
    return sorted(name for name in os.listdir(files) if not is_scaffolding(files, name))


def test_this_host_has_every_layer():
    with concurrent.futures.thread.ThreadPoolExecutor() as threads:
        support = threads.submit(probe).result()
    assert {layer: each.fix for layer, each in support.items()} == dict.fromkeys(Layer, "")
    assert all(each.available for each in support.values())


def test_a_probe_reports_a_layer_that_the_host_refuses():
    def action():
        seccomp.install(seccomp.refuse("unshare"))  # As a container's default profile does.
        return probe()

    support = forked(action)
    assert support["kernel"][0]
    available, detail, fix = support["namespaces"]
    assert (available, detail) == (False, "unshare: Operation not permitted")
    assert "user namespaces" in fix


@under(EVERY_SUBSET)
def test_files_can_be_made_moved_copied_and_removed(site, layers):
    def action(worker):
        workspace = worker.root / "workspace"
        (workspace / "a/b").mkdir(parents=True)
        Path("a/b/note").write_text("note")
        Path("a/link").symlink_to("b/note")
        shutil.copytree("a", "copy", symlinks=True)
        shutil.copy2(worker.root / CABLE, "cable")
        os.rename("a/b", "b")
        shutil.rmtree("a")
        Path("cable").touch()
        with tempfile.NamedTemporaryFile(dir=workspace, delete=False) as draft:
            os.fchmod(draft.fileno(), 0o644)
        os.replace(draft.name, "final")
        with open("final", "w") as final:
            os.ftruncate(final.fileno(), 3)
        with tempfile.TemporaryDirectory() as temp, tempfile.TemporaryFile():
            Path(temp, "made").write_text("made")
            shutil.move(Path(temp, "made"), "made")
        database = sqlite3.connect("state.db")
        database.execute("create table t (x)")
        database.close()
        return Path.cwd() == workspace, Path("copy/link").read_text(), site.notes.denials

    assert site.run(layers, action) == [True, "note", []]
    names = sorted(os.listdir(site.files / "workspace"))
    assert names == ["b", "cable", "copy", "final", "made", "state.db"]
    assert agents_own(site.files) == ["protected", "workspace"]


@under(EVERY_SUBSET)
def test_imports_threads_asyncio_and_child_processes_work(site, layers):
    async def talk():
        child = await asyncio.create_subprocess_shell("echo sh", stdout=subprocess.PIPE)
        return (await child.communicate())[0].decode(), await asyncio.to_thread(str, "thread")

    def action(worker):
        sys.path.insert(0, str(worker.code))
        script = "import json, ssl, threading; open('out', 'w').write('python')"
        subprocess.run([python(), "-I", "-c", script], check=True, stdout=subprocess.DEVNULL)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
            child.kill()
        ssl.create_default_context()
        Path("/etc/os-release").read_text()
        found = __import__("app").NAME, Path("out").read_text(), *asyncio.run(talk())
        return found, child.returncode, os.getsid(0) == os.getpid(), site.notes.denials

    assert site.run(layers, action) == [["app", "python", "sh\n", "thread"], -9, True, []]


@under(["interpreter", ALL])
def test_a_syntax_error_is_no_use_of_a_file(site, layers):
    def action(_):
        for parse in (ast.parse, eval):
            with pytest.raises(SyntaxError):
                parse("1 +")
        return site.notes.denials, site.notes.touched

    assert site.run(layers, action) == [[], []]


@under(EVERY_SUBSET)
def test_resources_are_limited_whatever_the_layers(site, layers):
    def action(_):
        try:
            bytearray(2**34)
        except MemoryError:
            names = ("NOFILE", "FSIZE", "CORE")
            return [resource.getrlimit(getattr(resource, f"RLIMIT_{name}"))[1] for name in names]

    assert site.run(layers, action) == [limits.WORKER_OPEN_FILES, limits.FILES_BYTES, 0]


@under(WITH_KERNEL)
def test_an_agent_has_no_temporary_folder_and_cannot_change_its_code(site, layers):
    def action(worker):
        written = outcome(in_c, "open", worker.code / "app.py", os.O_WRONLY) == "ok"
        return os.environ.get("TMPDIR"), written

    assert site.run(layers, action, role="agent") == [None, False]


@under(["namespaces", ALL])
def test_in_a_private_root_the_agents_paths_are_real(site, layers):
    def action(worker):
        names = [worker.agent_path(path) for path in ("/workspace/a", "/usr/lib", "/proc/1", "/")]
        there = Path(f"/{CABLE}").read_text(), os.path.exists("/proc/self"), os.getuid() != 0
        return str(worker.root), names, there

    expected = ["/", ["/workspace/a", None, None, "/"], ["intact\n", False, True]]
    # The second worker finds the scaffolding that the first has left.
    assert [site.run(layers, action), site.run(layers, action)] == [expected] * 2


@under(EVERY_SUBSET)
def test_an_agent_may_have_an_etc_of_its_own(site, layers):
    site.put("etc/hosts", "the agent's")

    def action(worker):
        (worker.root / "etc/new").write_text("new")
        return (worker.root / "etc/hosts").read_text(), Path("/etc/hosts").read_text()

    got = site.run(layers, action, cards=cards(["* /etc/**"]))
    assert got == ["the agent's", Path("/etc/hosts").read_text()]
    assert (site.files / "etc/new").read_text() == "new"


@under(EVERY_SUBSET)
def test_a_file_can_be_renamed_between_top_level_folders(site, layers):
    site.put("workspace/report", "done")
    site.run(
        layers,
        lambda worker: os.rename("report", worker.root / "out/report"),
        cards=cards(["* /workspace/**", "* /out/**"]),
    )
    assert (site.files / "out/report").read_text() == "done"


def test_a_process_that_already_has_threads_is_refused(site):
    def before():
        threading.Thread(target=threading.Event().wait, daemon=True).start()

    with pytest.raises(AssertionError, match="RuntimeError: Confine a process before"):
        site.run("kernel", lambda _: None, before=before)
