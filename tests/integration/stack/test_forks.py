import signal

import psutil
import pytest

from perdure_cli.stack.forks import Forks
from perdure_cli.stack.services import Service
from tests.support.services import free_port
from tests.support.waiting import until

PROBE = """
import os, signal, sys
print(sorted(name for name in os.environ if name.startswith("SECRET")), flush=True)
print(len(os.listdir("/proc/self/fd")), "descriptors", flush=True)
sys.exit(int(os.environ["STATUS"])) if "STATUS" in os.environ else signal.pause()
"""


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forks")
    (folder / "probe.py").write_text(PROBE)

    def fork(name, **env):
        log = folder / f"{name}.log"
        child = forks.fork("probe", {"PYTHONPATH": str(folder), **env}, log)
        forks.callback(lambda: child.poll() is None and psutil.Process(child.pid).kill())
        until(lambda: "descriptors" in log.read_text())
        return child, log.read_text().splitlines()

    with Forks() as forks:
        yield fork


def test_a_fork_ends_with_its_status_or_its_signal(fork):
    assert fork("exits", STATUS="3")[0].wait() == 3
    child, _ = fork("stays")
    assert child.poll() is None
    psutil.Process(child.pid).terminate()
    assert child.wait() == -signal.SIGTERM


def test_a_fork_inherits_neither_settings_nor_descriptors_of_an_earlier_one(fork):
    first, (its_secrets, its_descriptors) = fork("first", SECRET_ONE="1")
    _, (secrets, descriptors) = fork("second", SECRET_TWO="2")
    assert (its_secrets, secrets) == ("['SECRET_ONE']", "['SECRET_TWO']")
    assert its_descriptors == descriptors == "4 descriptors"  # The fourth is the listing's own.
    assert "SECRET_ONE" not in psutil.Process(first.pid).parent().environ()


def test_a_service_outlives_its_fork_server_and_restarts_without_it(
    nats_server, postgres_server, tmp_path
):
    env = nats_server.env | {"PERDURE_DATABASE_URL": postgres_server.create_database()}
    with Forks() as forks, free_port() as port:
        service = Service("oplog", env, port, tmp_path / "oplog.log", forks=forks)
        try:
            service.start()
            assert psutil.Process(service.process.pid).name() == "oplog"
            server = psutil.Process(service.process.pid).parent()
            server.kill()
            until(lambda: server.status() == psutil.STATUS_ZOMBIE)
            until(service.is_ready)
            service.start()
            assert psutil.Process(service.process.pid).cmdline()[-1] == "perdure_oplog"
        finally:
            service.stop()
