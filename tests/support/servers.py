"""Real servers, found and started by the product's own code."""

import asyncio
import atexit
import contextlib
import functools
import secrets
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import asyncpg

from perdure_cli import servers
from perdure_cli.stack.nats import Nats
from perdure_cli.stack.ports import Ports
from perdure_cli.stack.postgres import Postgres


def off_loop(function, *args):
    """Call something that runs an event loop of its own, from a test that may be in one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *args).result()


class PostgresServer(Postgres):
    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(8)}"
        self.query(f"CREATE DATABASE {name}")
        return self.url(name)

    def query(self, sql):
        async def fetch():
            connection = await asyncpg.connect(self.url())
            try:
                return await connection.fetch(sql)
            finally:
                await connection.close()

        return off_loop(asyncio.run, fetch())


def run_nats():
    """A context manager. The server has .url, .user, .password, .env, .kill() and .start()."""
    return _running(Nats, servers.NATS)


def run_postgres():
    """A context manager. The server has .create_database(), .kill() and .start()."""
    return _running(PostgresServer, servers.POSTGRES)


def copy_new_database(folder):
    """Put in a home's `postgres` folder what initdb would, in far less time. Gives its password."""
    data, password = _new_database()
    folder.mkdir(mode=0o700)
    subprocess.run(["cp", "--archive", data, folder], check=True)
    return password


@functools.cache
def _new_database():
    kept = Path(tempfile.mkdtemp(prefix="perdure-test-"))
    atexit.register(shutil.rmtree, kept)
    with run_postgres() as server:
        server.stop()
        return (server.folder / "data").rename(kept / "data"), server.password


@contextlib.contextmanager
def _running(program_type, server):
    binary = off_loop(servers.require, server)
    with contextlib.ExitStack() as cleanup:
        folder = Path(tempfile.mkdtemp(prefix="perdure-test-"))
        cleanup.callback(shutil.rmtree, folder)
        port = cleanup.enter_context(Ports()).claim()
        log = folder / f"{server.program}.log"
        program = program_type(binary, folder / "server", port, secrets.token_hex(16), log)
        cleanup.callback(program.stop)
        program.start()
        yield program
