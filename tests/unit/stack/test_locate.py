"""The order of search and the cache's rules. tests/e2e/stack downloads the real servers."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest

from perdure_cli import servers
from perdure_cli.servers import conda, locate
from perdure_cli.servers.binary import Unusable, examine
from perdure_contracts.problems import Refusal

SERVER = dataclasses.replace(servers.NATS, usual_folders=())


def write_program(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "nats-server"
    path.write_text(f"#!/bin/sh\necho 'nats-server: v{version}'\n")
    path.chmod(0o755)
    return path


def working(server, root, scratch):
    return examine(server, write_program(root, "2.15.1"))


def failing(server, root, scratch):
    write_program(root, "2.15.1")
    raise Unusable("the connection was reset")


@pytest.fixture(autouse=True)
def _bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{tmp_path}/first:{tmp_path}/second")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(locate, "SOURCES", {})


def test_a_server_that_is_too_old_is_passed_over_for_a_later_one(tmp_path):
    write_program(tmp_path / "first", "2.9.10")
    assert servers.find(SERVER) is None
    newer = write_program(tmp_path / "second", "2.12.0")
    assert servers.require(SERVER).path == newer


def test_the_second_source_is_used_when_the_first_fails(capsys):
    locate.SOURCES.update(one=failing, two=working)
    assert servers.require(SERVER) == servers.find(SERVER)
    printed = capsys.readouterr()
    assert "Installed nats-server 2.15.1 from two" in printed.err
    assert printed.out == ""


def test_when_every_source_fails_each_says_why_and_nothing_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(conda, "CHANNEL", (tmp_path / "no-channel").as_uri())
    locate.SOURCES.update(one=failing, two=conda.install, three=locate.debian.install)
    with pytest.raises(Refusal) as refusal:
        servers.require(SERVER)
    _, one, two, three, fix = refusal.value.detail.splitlines()
    assert one == "  one: the connection was reset"
    assert "no-channel" in two
    assert "no apt-get" in three
    assert "put nats-server on PATH" in fix
    assert not (locate.cache_folder() / "nats-server").exists()


def test_a_download_that_was_cut_short_is_not_used_and_is_made_again():
    write_program(locate.cache_folder() / "nats-server" / "root", "2.14.0")
    assert servers.find(SERVER) is None
    locate.SOURCES.update(one=working)
    assert servers.require(SERVER).version == "2.15.1"


def test_a_cached_server_that_no_longer_runs_is_installed_again():
    locate.SOURCES.update(one=working)
    servers.require(SERVER).path.write_bytes(b"\x7fELF")
    assert servers.find(SERVER) is None
    assert servers.require(SERVER).version == "2.15.1"


def test_callers_at_the_same_time_share_one_download():
    downloads = []

    def counted(*args):
        downloads.append(args)
        return working(*args)

    locate.SOURCES.update(one=counted)
    with ThreadPoolExecutor(4) as threads:
        paths = {binary.path for binary in threads.map(servers.require, [SERVER] * 4)}
    assert len(paths) == len(downloads) == 1


def test_a_cache_that_cannot_be_written_names_the_fix(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(Refusal, match="Set XDG_CACHE_HOME"):
        servers.require(SERVER)
