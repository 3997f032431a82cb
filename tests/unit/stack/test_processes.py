import os
import subprocess

import pytest

from perdure_cli.stack.processes import Process, kill_trees, writing_to
from tests.support.waiting import until


@pytest.fixture
def spawn():
    children = []

    def start(script, **options):
        children.append(subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, **options))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


def test_a_zombie_counts_as_gone(spawn):
    child = spawn("exec sleep 600")
    process = Process.of("nats", child.pid)
    assert process.is_alive()
    child.kill()
    until(lambda: not process.is_alive())
    assert os.path.exists(f"/proc/{child.pid}")


def test_a_reused_pid_is_left_alone(spawn):
    stranger = spawn("exec sleep 600")
    earlier = Process("nats", stranger.pid, Process.of("", os.getpid()).started)
    assert kill_trees([earlier]) == []
    assert stranger.poll() is None


def test_descendants_are_killed_too_even_in_sessions_of_their_own(spawn):
    parent = spawn("setsid sh -c 'sleep 600 & echo $$ $!; wait' & wait")
    child, grandchild = map(int, parent.stdout.readline().split())
    killed = kill_trees([Process.of("executor", parent.pid)])
    assert [(process.role, process.pid) for process in killed] == [
        ("executor", parent.pid),
        ("executor-child", child),
        ("executor-child", grandchild),
    ]
    assert not any(process.is_alive() for process in killed)


def test_a_log_gives_away_its_writers_but_not_its_readers(spawn, tmp_path):
    log = tmp_path / "postgres.log"
    with log.open("w") as writing, log.open() as reading:
        writer = spawn("exec sleep 600", stderr=writing)
        spawn("exec sleep 600", stdin=reading)
    assert [process.pid for process in writing_to(log, "postgres")] == [writer.pid]
