import os
import shutil
import signal
import socket
from pathlib import Path

import asyncpg
import nats
import psutil
import pytest

from perdure_cli.stack import unprivileged
from perdure_cli.stack.ports import LOOPBACK
from perdure_cli.stack.processes import Process
from perdure_cli.stack.program import StartFailed
from perdure_contracts import limits
from tests.support.servers import run_postgres


@pytest.fixture
def postgres():
    with run_postgres() as server:
        server.query("CREATE TABLE kept AS SELECT 1")
        yield server


def has_its_table(postgres):
    return postgres.query("SELECT to_regclass('kept') IS NOT NULL")[0][0]


def listeners(program):
    connections = psutil.Process(program.process.pid).net_connections("all")
    return [
        getattr(one.laddr, "ip", one.laddr)
        for one in connections
        if one.status == psutil.CONN_LISTEN or (one.family == socket.AF_UNIX and one.laddr)
    ]


async def connect(server, **credentials):
    return await nats.connect(server.url, allow_reconnect=False, **credentials)


async def test_nats_listens_on_loopback_and_needs_a_password_that_ps_does_not_show(nats_server):
    assert listeners(nats_server) == [LOOPBACK]
    assert nats_server.password not in " ".join(psutil.Process(nats_server.process.pid).cmdline())
    with pytest.raises(nats.errors.Error, match="Authorization"):
        await connect(nats_server)


async def test_nats_keeps_a_message_of_the_largest_size_through_a_kill(nats_server):
    credentials = {"user": nats_server.user, "password": nats_server.password}
    async with await connect(nats_server, **credentials) as client:
        assert client.max_payload == limits.MESSAGE_BYTES
        await client.jetstream().add_stream(name="kept", subjects=["kept"])
        await client.jetstream().publish("kept", bytes(limits.MESSAGE_BYTES), timeout=60)
    nats_server.kill()
    nats_server.start()
    async with await connect(nats_server, **credentials) as client:
        assert (await client.jetstream().stream_info("kept")).state.messages == 1


async def test_postgres_listens_on_loopback_only_in_utf8_and_needs_a_password(postgres_server):
    assert listeners(postgres_server) == [LOOPBACK]
    assert postgres_server.query("SHOW server_encoding")[0][0] == "UTF8"
    assert postgres_server.query("SELECT lower('ÉЖ')")[0][0] == "éж"
    with pytest.raises(asyncpg.InvalidPasswordError):
        await asyncpg.connect(postgres_server.url().replace(postgres_server.password, "wrong"))


def test_postgres_keeps_its_data_when_a_backend_outlives_the_postmaster(postgres):
    backend = Process.of("backend", psutil.Process(postgres.process.pid).children()[0].pid)
    backend.send(signal.SIGSTOP)
    postgres.process.send(signal.SIGKILL)
    postgres.wait()
    postgres.start()
    assert not backend.is_alive()
    assert has_its_table(postgres)


def test_postgres_keeps_its_data_when_its_old_pid_belongs_to_someone_else(postgres):
    postgres.kill()
    lock = postgres.folder / "data" / "postmaster.pid"
    lock.write_text("\n".join([str(os.getppid()), *lock.read_text().splitlines()[1:]]))
    postgres.start()
    assert has_its_table(postgres)


def test_postgres_keeps_its_data_when_only_its_port_is_in_the_way(postgres):
    postgres.stop()
    with socket.create_server((LOOPBACK, postgres.port)), pytest.raises(StartFailed, match="use"):
        postgres.start()
    postgres.start()
    assert has_its_table(postgres)


DAMAGE = {
    "another major version": lambda data: (data / "PG_VERSION").write_text("9.6\n"),
    "no control file": lambda data: (data / "global" / "pg_control").unlink(),
    "initdb cut short": lambda data: shutil.rmtree(data.rename(data.with_name("draft")) / "base"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_postgres_moves_on_from_data_that_it_cannot_open(postgres, damage):
    postgres.kill()
    DAMAGE[damage](postgres.folder / "data")
    postgres.start()
    assert not has_its_table(postgres)


def test_postgres_runs_in_a_private_folder_without_user_namespaces(monkeypatch):
    monkeypatch.setitem(unprivileged.WAYS, "a user namespace", ["false"])
    with run_postgres() as postgres:
        assert postgres.query("SELECT 1")[0][0] == 1
        assert psutil.Process(postgres.process.pid).uids().real != 0
        assert Path(postgres.folder.parent).stat().st_mode & 0o777 == 0o700
