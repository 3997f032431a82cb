"""Logging in to NATS, with and without TLS, and losing the connection."""

import asyncio
import contextlib
import json
import signal

import pytest
import uvloop

from perdure_bus import link, rpc
from perdure_bus.connection import connect
from perdure_bus.settings import NatsSettings
from perdure_contracts import limits
from perdure_contracts.executor_api import NUDGE, AgentRequest
from perdure_contracts.problems import Code, Refusal
from tests.integration.bus.test_service import sample, until_ready
from tests.integration.bus.writer import connected
from tests.support.certificates import self_signed
from tests.support.servers import run_nats
from tests.support.services import free_port
from tests.support.waiting import SECONDS, eventually


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A server that demands TLS. `.trusting` are the variables with which to reach it."""
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = self_signed(folder, "nats")
    with run_nats() as server:
        tls = {"cert_file": str(certificate), "key_file": str(key), "timeout": SECONDS}
        settings = server.configuration() | {"tls": tls}
        server.configuration = lambda: settings
        server.start()
        server.stranger = str(self_signed(folder, "stranger")[0])
        server.trusting = server.env_of("gateway") | {
            "PERDURE_NATS_URL": f"tls://127.0.0.1:{server.port}",
            "PERDURE_NATS_CA_FILE": str(certificate),
        }
        yield server


@pytest.fixture
def connect_with(monkeypatch):
    def connect_with(env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        return connect()

    return connect_with


@pytest.fixture
def refusal(connect_with):
    async def refusal(env):
        with pytest.raises(Refusal) as refused:
            async with connect_with(env):
                pass
        return refused.value.detail

    return refusal


def test_a_service_becomes_ready_over_tls(secure):
    with sample(secure.trusting) as service:
        until_ready(service)


def test_a_service_that_cannot_trust_the_server_says_what_to_set(secure):
    with sample(secure.trusting | {"PERDURE_NATS_CA_FILE": secure.stranger}) as service:
        line = json.loads(service.stderr.readline())
    assert line["level"] == "ERROR"
    assert "not trusted" in line["message"]
    assert "PERDURE_NATS_CA_FILE" in line["message"]


async def test_a_command_gets_replies_over_tls(secure, connect_with):
    async with connect_with(secure.trusting) as client:
        reply = await client.request("$JS.API.STREAM.INFO.ABSENT", timeout=SECONDS)
    assert json.loads(reply.data)["error"]["code"] == 404


async def test_a_command_is_told_why_it_cannot_connect(secure, shared_nats, refusal):
    with free_port() as port:
        faults = [
            ("CA_FILE", secure.stranger, "certificate is not trusted"),
            ("CA_FILE", "", "certificate is not trusted"),
            ("CA_FILE", "/no/such/file", "cannot be used: No such file"),
            ("CA_FILE", __file__, "holds no certificate"),
            ("URL", f"tls://localhost:{secure.port}", "Hostname mismatch"),
            ("URL", shared_nats.url, "offers no TLS"),
            ("URL", f"nats://127.0.0.1:{port}", "that the servers are running"),
            ("URL", "nats://127.0.0.1:port", "is not a server's address"),
            ("PASSWORD", "wrong", "refused the login"),
            ("USER", "two words", "PERDURE_NATS_USER"),
        ]
        for name, value, advice in faults:
            assert advice in await refusal(secure.trusting | {f"PERDURE_NATS_{name}": value})


def test_a_service_ends_when_the_server_withdraws_its_login(nats_server):
    with sample(nats_server.env_of("gateway")) as service:
        until_ready(service)
        nats_server.password = "another"
        (nats_server.folder / "server.conf").write_text(json.dumps(nats_server.configuration()))
        nats_server.process.send(signal.SIGHUP)
        status, log = service.finish()
    assert status == 1
    assert "NATS has closed the connection" in log


@contextlib.asynccontextmanager
async def watched(server, url=None):
    async with connected(server, url) as (_, client):
        watching = asyncio.create_task(link.watch(client))
        try:
            yield client
        finally:
            watching.cancel()


async def test_a_request_is_given_up_when_its_answerer_has_reconnected(shared_nats):
    async with watched(shared_nats) as asker, watched(shared_nats) as answerer:
        requests = await answerer.subscribe(NUDGE.subject.format(executor="e"))
        await answerer.flush()
        await answerer.flush()
        asking = asyncio.create_task(
            rpc.ask(asker, NUDGE, AgentRequest(agent="a/B/c"), executor="e", timeout=10 * SECONDS)
        )
        await requests.next_msg(SECONDS)
        await answerer.force_reconnect()
        with pytest.raises(Refusal) as refused:
            await asyncio.wait_for(asking, SECONDS)
    assert refused.value.code is Code.UNAVAILABLE


def test_a_frozen_server_is_left_though_it_has_not_taken_all_that_was_sent(
    nats_server, shared_nats
):
    async def leave():
        async with watched(nats_server) as client:
            nats_server.process.send(signal.SIGSTOP)
            for _ in range(3):
                await client.publish("large", bytes(limits.MESSAGE_BYTES))
            await eventually(lambda: client.is_reconnecting)
            client.options["password"] = shared_nats.password
            client.set_server_pool([shared_nats.url])
            await eventually(lambda: client.is_connected)
            assert client.connected_url.port == shared_nats.port

    uvloop.run(leave())  # As in a service, for its transports close in their own way.


def test_a_url_may_leave_out_its_scheme_and_its_port():
    settings = NatsSettings(nats_url="one, two:4222", nats_user="gateway", nats_password="secret")
    assert settings.nats_urls == ["nats://one:4222", "nats://two:4222"]
