"""The parcel's card lets the agent read the cable, and never change it."""

import errno
import os
import subprocess

import pytest

from tests.integration.sandbox.workers import (
    CABLE,
    WITH_INTERPRETER,
    WITH_KERNEL,
    in_c,
    outcome,
    under,
)


def _from_a_child(cable):
    script = 'echo cut > "$0"'
    child = subprocess.run(["sh", "-c", script, cable], capture_output=True, env={"LC_ALL": "C"})
    if child.returncode:
        raise OSError(errno.EACCES if b"Permission denied" in child.stderr else errno.EIO, "sh")


def _through_a_link(cable):
    os.symlink(cable, "link")
    open("link", "w").close()


def _replace(cable):
    open("fake", "w").close()
    os.replace("fake", cable)


IN_PYTHON = {
    "open": lambda cable: open(cable, "w"),  # noqa: SIM115
    "symbolic link": _through_a_link,
    "unlink": os.unlink,
    "rename": lambda cable: os.rename(cable, "moved"),
    "rename in place": lambda cable: os.rename(cable, cable.with_name("moved")),
    "rename its folder": lambda cable: os.rename(cable.parent, "moved-folder"),
    "rename its folder in place": lambda cable: os.rename(cable.parent, f"{cable.parent}-old"),
    "replace": _replace,
    "hard link": lambda cable: os.link(cable, "twin"),
    "truncate": lambda cable: os.truncate(cable, 0),
    "open to read and truncate": lambda cable: os.open(cable, os.O_RDONLY | os.O_TRUNC),
}
BEYOND_PYTHON = {
    "ctypes open": lambda cable: in_c("open", cable, os.O_WRONLY),
    "ctypes unlink": lambda cable: in_c("unlink", cable),
    "ctypes rename": lambda cable: in_c("rename", cable, "moved"),
    "ctypes link": lambda cable: in_c("link", cable, "twin"),
    "ctypes truncate": lambda cable: in_c("truncate", cable, 0),
    "child process": _from_a_child,
}
WAYS = IN_PYTHON | BEYOND_PYTHON


def try_all(ways):
    return lambda worker: {name: outcome(way, worker.root / CABLE) for name, way in ways.items()}


@under(WITH_KERNEL)
def test_the_kernel_layer_denies_every_change_with_eacces(site, layers):
    assert site.run(layers, try_all(WAYS)) == dict.fromkeys(WAYS, "EACCES")
    assert (site.files / CABLE).read_text() == "intact\n"


@under(WITH_INTERPRETER[:2])
def test_the_interpreter_layer_alone_denies_what_python_does(site, layers):
    assert site.run(layers, try_all(IN_PYTHON)) == dict.fromkeys(IN_PYTHON, "EACCES")
    assert (site.files / CABLE).read_text() == "intact\n"


@pytest.mark.parametrize("way", WAYS)
def test_each_way_works_with_the_layers_off(site, way):
    assert site.run("", try_all({way: WAYS[way]})) == {way: "ok"}


@pytest.mark.parametrize("abi", [1, 2, 3, 5])
def test_an_older_landlock_protects_the_cable_too(site, abi, monkeypatch):
    """This kernel is asked for only what an older one has, and seccomp must fill the gaps."""
    monkeypatch.setattr("perdure_sandbox.landlock.abi", lambda: abi)
    assert site.run("kernel", try_all(WAYS)) == dict.fromkeys(WAYS, "EACCES")
    assert (site.files / CABLE).read_text() == "intact\n"
