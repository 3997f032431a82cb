"""Backups and restores of bare NATS servers, as a pod would make them."""

import asyncio
import contextlib
import io
import itertools
import json
import os
import signal
import stat
import subprocess

import nats
import pytest

from perdure_bus.messages import Messages
from perdure_bus.standstill import enrol
from perdure_cli.backup import restoring, snapshots, taking
from perdure_cli.backup import target as target_checks
from perdure_cli.backup.jetstream import describe_all, stream_names
from perdure_cli.backup.records import Reader, Writer
from perdure_cli.stack.services import service_command
from perdure_contracts.backups import RESTORING, Header, Message
from perdure_contracts.problems import Refusal
from perdure_contracts.streams import IDENTITY
from perdure_oplog.provision import provision
from tests.support.servers import run_nats
from tests.support.stack import PERDURE
from tests.support.waiting import eventually

HEADER = Header(release="1", nats_version="2.12.0")


class Site:
    def __init__(self, server, client):
        self.server = server
        self.nats = client
        self.js = client.jetstream(timeout=30)

    async def spawn(self, *args, env=None, **pipes):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | pipes
        env = {**os.environ, **self.server.env, **(env or {})}
        return await asyncio.create_subprocess_exec(*PERDURE, *map(str, args), env=env, **pipes)

    async def cli(self, *args, data=b"", env=None, status=0):
        process = await self.spawn(*args, env=env)
        out, err = await process.communicate(data)
        assert process.returncode == status, err.decode()
        assert b"Traceback" not in err
        return out, err.decode()

    async def add_bulk(self, count):
        for _ in range(count):
            await self.js.publish("later.bulk", os.urandom(500_000))

    async def back_up(self, file=None):
        file = file or io.BytesIO()
        await taking.back_up(self.nats, HEADER, Writer(file))
        return file.getvalue()

    async def restore(self, data):
        return await restoring.restore(self.nats, Reader(io.BytesIO(data), ""), None, lambda: None)

    async def contents(self):
        """Every stream's end, settings and messages."""
        return {
            name: (
                info["state"]["last_seq"],
                {key: value for key, value in info["config"].items() if key != "metadata"},
                [message async for message in Messages(self.nats).each(name)],
            )
            for name, info in (await describe_all(self.nats)).items()
        }


@contextlib.asynccontextmanager
async def run_site():
    with run_nats() as server:
        async with await nats.connect(server.url, user=server.user, password=server.password) as nc:
            yield Site(server, nc)


@pytest.fixture
async def source():
    async with run_site() as site:
        await provision(site.nats, 2, 1)
        await site.js.add_stream(name="LATER", subjects=["later.>"], deny_purge=True)
        await site.js.publish("later.a", b"of a service that is yet to be written")
        yield site


@pytest.fixture
async def target():
    async with run_site() as site:
        yield site


class Meddling(io.BytesIO):
    """An output that has the cluster changed once a stream's snapshot has been written."""

    def __init__(self, change):
        super().__init__()
        self._change, self._loop = change, asyncio.get_running_loop()

    def write(self, data):
        if b'"name":"OPLOG_1"' in bytes(data):  # The last, by name.
            asyncio.run_coroutine_threadsafe(self._change(), self._loop).result()
        return super().write(data)


async def test_every_stream_comes_back_with_its_sequences_and_a_new_identity(
    source, target, tmp_path
):
    for number in range(9):
        await source.js.publish(f"oplog.0.{number % 3}", b"%d" % number, headers={"A": "b"})
        await source.js.publish("oplog.1.gone", b"")
    await source.js.purge_stream("OPLOG_0", subject="oplog.0.2")
    await source.js.purge_stream("OPLOG_1")
    await provision(target.nats, 4, 1)  # As a fresh install has it, and with more streams.

    file = tmp_path / "backup"
    made, _ = await source.cli("backup", file, "--json", env={"PERDURE_SECRETS_KEY": "old" * 11})
    out, err = await target.cli("restore", file, "--json", env={"PERDURE_SECRETS_KEY": "new" * 11})

    assert await target.contents() == await source.contents()
    assert (await target.js.get_msg("OPLOG_0", 1)).headers == {"A": "b"}
    assert json.loads(out)["streams"] == json.loads(made)["streams"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert b"oldold" not in file.read_bytes()
    assert "PERDURE_SECRETS_KEY is not the key" in err
    assert "PERDURE_WEBHOOK_KEY could not be checked" in err
    before, after = [(await site.js.stream_info("OPLOG_0")).config for site in (source, target)]
    assert before.metadata[IDENTITY] != after.metadata[IDENTITY]


async def test_what_changes_behind_the_snapshots_is_carried_too(source, target):
    bucket = await source.js.key_value("apps")
    await bucket.put("overwritten", b"before")
    await bucket.put("deleted", b"before")

    async def change():
        for number in range(5):
            await bucket.put("overwritten", b"%d" % number)
            await source.js.publish("later.b", b"\xff", headers={"Nats-Msg-Id": str(number)})
        await bucket.delete("deleted")
        await source.js.delete_msg("LATER", 3)
        await source.js.publish("oplog.0.a", b"trimmed")
        after = {"Nats-Expected-Last-Subject-Sequence": "1"}
        await source.js.publish("oplog.0.a", b"kept", headers=after | {"Perdure-Hash": "h"})
        await source.js.publish("oplog.0.b", b"trimmed, and the last")
        await source.js.purge_stream("OPLOG_0", 2, "oplog.0.a")
        await source.js.purge_stream("OPLOG_0", subject="oplog.0.b")
        await (await source.js.create_key_value(bucket="newest")).put("key", b"value")

    await target.restore(await source.back_up(Meddling(change)))
    assert "KV_newest" in (restored := await target.contents())
    assert restored == await source.contents()


async def test_the_cut_is_one_instant_though_a_writer_never_rests(source, target):
    """Each number is stored only after the one before, in another stream."""
    subjects = ("later.count", "oplog.1.count", "audit.count", "oplog.0.count")
    login = {"user": source.server.user, "password": source.server.password}
    stop = asyncio.Event()

    async def count():
        async with await nats.connect(source.server.url, **login) as service:
            await enrol(service)
            for number, subject in enumerate(itertools.cycle(subjects)):
                if stop.is_set():
                    return
                await service.jetstream(timeout=30).publish(subject, b"%d" % number)

    counting = asyncio.create_task(asyncio.to_thread(asyncio.run, count()))
    try:
        await eventually(lambda: Messages(source.nats).last("AUDIT", "audit.count"))
        data = await source.back_up()
    finally:
        stop.set()
        await counting
    assert any(isinstance(record, Message) for record in Reader(io.BytesIO(data), ""))

    await target.restore(data)
    stored = (
        message for *_, messages in (await target.contents()).values() for message in messages
    )
    numbers = sorted(int(message.body) for message in stored if message.subject in subjects)
    assert numbers == list(range(max(numbers) + 1))


async def test_a_writer_that_cannot_be_caught_up_with_fails_the_backup(source, monkeypatch):
    async def look_after_one_more(client):
        await source.js.publish("later.a", b"")
        return await describe_all(client)

    monkeypatch.setattr(taking, "describe_all", look_after_one_more)
    monkeypatch.setattr(taking.limits, "CUT_SECONDS", 0.5)
    with pytest.raises(Refusal, match="too fast for the backup to draw level"):
        await source.back_up()


async def test_a_pipe_may_stall_for_longer_than_nats_waits(source, target):
    await source.add_bulk(24)  # More than NATS sends without an acknowledgement.
    backup, restore = await source.spawn("backup", "-"), await target.spawn("restore", "-")
    restore.stdin.write(await backup.stdout.readexactly(1_000_000))
    await restore.stdin.drain()
    await asyncio.sleep(7)  # The stall itself.
    (_, restore_said), backup_said = (
        await restore.communicate(await backup.stdout.read()),
        await backup.stderr.read(),
    )
    assert (await backup.wait(), restore.returncode) == (0, 0), (backup_said, restore_said)
    assert await target.contents() == await source.contents()


async def test_a_cluster_with_data_or_services_is_refused_and_left_alone(source, target):
    data = await source.back_up()
    before = await source.contents()
    with pytest.raises(Refusal, match="holds data, in LATER"):
        await source.restore(data)
    assert await source.contents() == before

    await provision(target.nats, 2, 1)
    before = await target.contents()
    with pytest.raises(Refusal, match="Upgrade nats-server"):
        await target_checks.check(target.nats, Header(release="1", nats_version="2.99.0"))
    with pytest.raises(Refusal, match="cannot keep 3 replicas"):
        await target_checks.close(target.nats, 3)
    await enrol(target.nats)
    with pytest.raises(Refusal, match=r"Stop every replica of .*executor"):
        await target.restore(data)
    assert await target.contents() == before


async def test_a_bad_file_leaves_the_cluster_empty_and_open(source, target, tmp_path):
    await source.add_bulk(4)
    data = await source.back_up()
    await provision(target.nats, 2, 1)
    before = await target.contents()
    (file := tmp_path / "backup").write_bytes(data[:-40] + b"?" + data[-39:])
    assert f"{file} is damaged" in (await target.cli("restore", file, status=1))[1]
    assert await target.contents() == before

    assert "cut off" in (await target.cli("restore", "-", data=data[:1_000_000], status=1))[1]
    assert await stream_names(target.nats) == []


async def test_an_interrupted_restore_keeps_services_out_and_can_be_run_again(source, target):
    await source.add_bulk(4)
    data = await source.back_up()
    restore = await target.spawn("restore", "-")
    restore.stdin.write(data[:1_000_000])
    await restore.stdin.drain()
    with pytest.raises(Refusal, match="another restore"):
        await target.restore(data)
    restore.send_signal(signal.SIGKILL)
    await restore.communicate()

    env = target.server.env_of("oplog") | {"PERDURE_DATABASE_URL": "postgresql:///unused"}
    oplog = subprocess.run(service_command("oplog"), env=env, capture_output=True, text=True)
    assert oplog.returncode == 1
    assert "run `perdure restore` again" in oplog.stderr
    with pytest.raises(Refusal, match="has not finished"):
        await target.back_up()

    await target.restore(data)
    assert await target.contents() == await source.contents()


async def test_a_bad_file_does_not_open_a_cluster_that_awaits_a_restore(
    source, target, monkeypatch
):
    monkeypatch.setattr(snapshots, "ABANDONED_SECONDS", 0)
    await target.js.add_stream(name=RESTORING)
    with pytest.raises(Refusal, match="cut off"):
        await target.restore((await source.back_up())[:-1])
    assert await stream_names(target.nats) == [RESTORING]


async def test_a_backup_that_fails_leaves_the_last_one_in_place(target, tmp_path):
    (file := tmp_path / "backup").write_bytes(b"yesterday's")
    assert "nothing to back up" in (await target.cli("backup", file, status=1))[1]
    assert [(path, path.read_bytes()) for path in tmp_path.iterdir()] == [(file, b"yesterday's")]
