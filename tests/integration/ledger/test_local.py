import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_ledger.key_files import signer_at
from perdure_ledger.local import LocalLog, export, newest
from perdure_ledger.verifying import verify
from tests.unit.ledger.logs import Log, new_signer


@pytest.fixture
def signer(tmp_path):
    return signer_at(tmp_path / "key")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "record"


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_SEGMENT_BYTES", 1000)


def verified(folder, signer, key=None):
    report = verify(export(folder, signer), key or signer.public_key)
    assert report.fault is None
    return report.checkpoint.size


def test_it_goes_on_across_openings_and_segments(folder, signer, small_segments):
    for n in range(1, 21, 2):
        with LocalLog(folder, signer, {"n": 0}) as log:
            log.append([{"n": n}, {"n": n + 1}])
    assert len(list(folder.glob("*.jsonl"))) > 3
    with LocalLog(folder, signer, {"n": 0}) as log:
        for start in range(23):
            assert [entry.body["n"] for entry in log.read(start)] == list(range(start, 21))
    assert verified(folder, signer) == 21


def test_a_write_torn_anywhere_loses_only_itself(folder, signer):
    with LocalLog(folder, signer, {}) as log:
        [path] = folder.glob("*.jsonl")
        log.append([{"kept": True}])
        before = path.stat().st_size
        log.append([{"torn": 1}, {"torn": 2}])
    whole = path.read_bytes()
    first_ends = whole.index(b"\n", before) + 1
    for cut in (*range(before, len(whole), 97), first_ends, len(whole) - 1):
        path.write_bytes(whole[:cut])
        assert verified(folder, signer) == 2
        with LocalLog(folder, signer, {}) as log:
            log.append([{"after": cut}])
        assert verified(folder, signer) == 3


WRITER = """
import pathlib, sys
from perdure_contracts import limits
from perdure_ledger.key_files import signer_at
from perdure_ledger.local import LocalLog

limits.RECORD_SEGMENT_BYTES = 50_000
log = LocalLog(pathlib.Path(sys.argv[1]), signer_at(pathlib.Path(sys.argv[2])), {})
while True:
    print(log.append([{"text": "x" * 5000}] * 3)[-1], flush=True)
"""


def test_what_was_acknowledged_survives_sigkill(folder, signer, tmp_path):
    for appends in (5, 12):
        command = [sys.executable, "-c", WRITER, folder, tmp_path / "key"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            try:
                acknowledged = [int(writer.stdout.readline()) for _ in range(appends)]
            finally:
                writer.kill()
            acknowledged += map(int, writer.stdout)
        assert verified(folder, signer) > acknowledged[-1]


def test_a_write_that_the_disk_refuses_adds_nothing(folder, signer, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with LocalLog(folder, signer, {}) as log:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            with pytest.raises(OSError, match="No space"):
                log.append([{"lost": True}])
        assert len(list(newest(folder, 2))) == 1
        assert log.append([{}]) == range(1, 2)
    assert verified(folder, signer) == 2


def test_damage_before_the_end_is_reported_and_left_as_it_is(folder, signer):
    with LocalLog(folder, signer, {}) as log:
        log.append([{}, {}, {}])
    [path] = folder.glob("*.jsonl")
    lines = path.read_bytes().splitlines(keepends=True)
    for damaged in ([lines[0], *lines[2:]], [lines[0], b"\0\0\n", *lines[2:]], []):
        path.write_bytes(b"".join(damaged))
        with pytest.raises(Refusal, match="is damaged after byte"):
            LocalLog(folder, signer, {})
        assert path.read_bytes() == b"".join(damaged)


def test_one_writer_has_the_folder_and_its_threads_take_turns(folder, signer):
    with LocalLog(folder, signer, {}) as log, ThreadPoolExecutor(4) as threads:
        with pytest.raises(Refusal, match="Another process"):
            LocalLog(folder, signer, {})
        list(threads.map(log.append, [[{}, {}]] * 20))
        assert verified(folder, signer) == 41


def test_after_a_rotation_only_the_new_key_writes(folder, signer):
    successor = new_signer()
    with LocalLog(folder, signer, {}) as log:
        log.rotate(successor, {})
        log.append([{}])
    with LocalLog(folder, signer, {}) as log, pytest.raises(Refusal, match="key in force"):
        log.append([{}])
    assert verified(folder, successor, signer.public_key) == 3


def test_as_a_spool_it_is_trimmed_behind_what_the_cluster_has(folder, signer, small_segments):
    cluster = Log()
    with LocalLog(folder, signer, {}) as spool:
        cluster.enrol(spool)
        for _ in range(6):
            spool.append([{}, {}])
            cluster.relay(list(spool.read(cluster.state.sources[spool.state.origin].size)))
            spool.append([{}])
            spool.trim(cluster.state.sources[spool.state.origin].size)
    assert len(list(folder.glob("*.jsonl"))) <= 2
    assert [entry.index for entry in newest(folder, 1)] == [18]
    assert verify(cluster.lines(), cluster.first_key).from_sources == 17
    with pytest.raises(Refusal, match="no longer in"):
        export(folder, signer)
