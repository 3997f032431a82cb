"""The real sources. nats-server is downloaded by the install tests, whose cache is empty."""

import pytest

from perdure_cli import servers
from perdure_cli.servers import locate
from perdure_cli.stack.ports import Ports
from tests.support.servers import PostgresServer

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]


@pytest.mark.parametrize("source", locate.SOURCES)
def test_postgresql_is_installed_in_a_private_cache_and_runs(source, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    monkeypatch.setattr(locate, "SOURCES", {source: locate.SOURCES[source]})
    monkeypatch.setattr(locate, "_candidates", lambda server: ())
    binary = servers.require(servers.POSTGRES)
    printed = capfd.readouterr()
    assert (printed.out, f"Asking {source} for PostgreSQL" in printed.err) == ("", True)
    assert binary.path.is_relative_to(tmp_path)
    with Ports() as ports:
        postgres = PostgresServer(binary, tmp_path / "db", ports.claim(), "pw", tmp_path / "db.log")
        try:
            postgres.start()
            assert binary.version in postgres.query("SELECT version()")[0][0]
        finally:
            postgres.stop()
