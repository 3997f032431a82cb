import json
import signal

import pytest

from tests.integration.bus.processes import get, launch
from tests.support.services import free_port
from tests.support.waiting import until

SERVICE = """
import asyncio, contextlib, logging, os
from perdure_bus.service import run
from perdure_bus.settings import ServiceSettings

async def work():
    if os.environ.get("WORK") == "fails":
        raise RuntimeError("the work failed")
    with contextlib.suppress(asyncio.CancelledError if os.environ.get("WORK") else ()):
        await asyncio.Event().wait()
    await asyncio.Event().wait()

@contextlib.asynccontextmanager
async def wire(service):
    service.spawn(work())
    await service.broker.start()
    yield
    logging.info("Wound\\ndown")

run("sample", ServiceSettings, wire)
"""


def sample(env):
    return launch(env, "-c", SERVICE)


def until_ready(service):
    until(lambda: get(service, "/readyz")[0] == 200)


def messages(log):
    return [json.loads(line)["message"] for line in log.splitlines()]


def test_probes_are_open_and_metrics_need_their_token(shared_nats):
    with sample(shared_nats.env | {"PERDURE_METRICS_TOKEN": "sesame"}) as service:
        until_ready(service)
        assert get(service, "/healthz") == (200, "ok")
        assert get(service, "/other")[0] == 404
        assert get(service, "/metrics")[0] == 401
        assert get(service, "/metrics", "sesam")[0] == 401
        status, text = get(service, "/metrics", "sesame")
        assert status == 200
        assert "process_cpu_seconds_total" in text


def test_metrics_are_closed_if_no_token_is_set(shared_nats):
    with sample(shared_nats.env) as service:
        until_ready(service)
        assert get(service, "/metrics")[0] == get(service, "/metrics", "None")[0] == 401


@pytest.mark.parametrize(
    ("number", "work"), [(signal.SIGTERM, ""), (signal.SIGINT, "swallows one cancellation")]
)
def test_a_signal_winds_the_service_down(shared_nats, number, work):
    with sample(shared_nats.env | {"WORK": work}) as service:
        until_ready(service)
        service.send_signal(number)
        status, log = service.finish()
    assert status == 0
    assert "Wound\ndown" in messages(log)


def test_readiness_follows_nats_and_sigterm_works_while_it_is_away(nats_server):
    with sample(nats_server.env) as service:
        until_ready(service)
        nats_server.kill()
        until(lambda: get(service, "/readyz") == (503, "not connected to NATS"))
        assert get(service, "/healthz")[0] == 200
        nats_server.start()
        until_ready(service)
        nats_server.kill()
        until(lambda: get(service, "/readyz")[0] == 503)
        service.terminate()
        status, log = service.finish()
    assert status == 0
    assert "Wound\ndown" in messages(log)


def test_sigterm_stops_a_service_that_has_never_reached_nats(shared_nats):
    with (
        free_port() as port,
        sample(shared_nats.env | {"PERDURE_NATS_URL": f"nats://127.0.0.1:{port}"}) as service,
    ):
        until(lambda: get(service, "/readyz") == (503, "starting"))
        service.terminate()
        status, log = service.finish()
    assert status == 0
    assert "The sample service was stopped while it started" in messages(log)


def test_failed_work_ends_the_process(shared_nats):
    with sample(shared_nats.env | {"WORK": "fails"}) as service:
        status, log = service.finish()
    assert status == 1
    assert "the work failed" in log


def test_every_missing_or_wrong_setting_is_named():
    with sample({"PERDURE_NATS_USER": "someone", "PERDURE_LOG_LEVEL": "loud"}) as service:
        status, log = service.finish()
    assert status == 2
    named = [line.split()[5] for line in log.splitlines()]
    assert named == ["PERDURE_NATS_URL:", "PERDURE_NATS_PASSWORD:", "PERDURE_LOG_LEVEL:"]
