"""Logging in to NATS, and saying why that failed."""

import contextlib
import logging
import ssl
from collections.abc import AsyncIterator

import nats.errors
from nats.aio.client import Client
from pydantic import ValidationError

from perdure_bus.settings import NatsSettings, faults_of
from perdure_contracts import limits
from perdure_contracts.permissions import inbox_prefix
from perdure_contracts.problems import Code, Refusal

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 0.25
PING_SECONDS = 1
"""A server that leaves three pings in a row unanswered is given up for another."""
PENDING_BYTES = 4 * limits.MESSAGE_BYTES


@contextlib.asynccontextmanager
async def connect(settings: NatsSettings | None = None) -> AsyncIterator[Client]:
    """A connection for a command. Without `settings`, they are read from PERDURE_NATS_*.

    It is refused if no server lets it in. Once open, it reconnects for as long as it takes.
    """
    try:
        settings = settings or NatsSettings()
    except ValidationError as error:
        raise Refusal(Code.INVALID, " ".join(faults_of(error))) from None
    logging.getLogger("asyncio").addFilter(_is_worth_saying)
    client = await _open(settings)
    try:
        yield client
    finally:
        await client.close()


def _is_worth_saying(record: logging.LogRecord) -> bool:
    """asyncio warns of nothing each time that a connection which nats-py moved to TLS is closed."""
    return "eof_received() has no effect" not in record.getMessage()


async def _open(settings: NatsSettings) -> Client:
    client, advice = Client(), "Check PERDURE_NATS_URL, and that the servers are running."

    async def note(error: Exception) -> None:
        nonlocal advice
        advice = misconfiguration(error) or advice
        if client.is_connected and misconfiguration(error):
            log.error("%s", advice)

    try:
        await client.connect(
            settings.nats_urls,
            user=settings.nats_user,
            password=settings.nats_password.get_secret_value(),
            tls=settings.nats_tls(),
            inbox_prefix=inbox_prefix(settings.nats_user),
            error_cb=note,
            connect_timeout=limits.REQUEST_SECONDS,
            max_reconnect_attempts=1,
            reconnect_time_wait=RECONNECT_SECONDS,  # type: ignore[arg-type]  # It takes fractions.
            ping_interval=PING_SECONDS,
            pending_size=PENDING_BYTES,
        )
    except nats.errors.NoServersError:
        raise Refusal(Code.UNAVAILABLE, f"Could not connect to NATS. {advice}") from None
    client.options["max_reconnect_attempts"] = -1
    return client


def shortfall(client: Client) -> str | None:
    """The cause and the fix, if the server would do for a while and then fail us."""
    version = client.connected_server_version
    if (version.major, version.minor) < limits.OLDEST_NATS:
        oldest = ".".join(map(str, limits.OLDEST_NATS))
        return f"The NATS server is {version.major}.{version.minor}. Run {oldest} or later."
    if client.max_payload < limits.MESSAGE_BYTES:
        return (
            f"The NATS server takes messages of up to {client.max_payload} bytes. "
            f"Set `max_payload: {limits.MESSAGE_BYTES}` in its configuration."
        )
    return None


def misconfiguration(error: Exception) -> str | None:
    """The cause and the fix, for an error that will not pass by itself."""
    text = str(error).removeprefix("nats: ")
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The NATS server's certificate is not trusted: {error.verify_message.rstrip('.')}. "
            "PERDURE_NATS_CA_FILE must hold the authority that signed it, "
            "and PERDURE_NATS_URL must use a name that it lists."
        )
    if isinstance(error, nats.errors.SecureConnWantedError):
        return (
            "The NATS server offers no TLS. Turn it on there, "
            "or unset PERDURE_NATS_CA_FILE and use nats:// in PERDURE_NATS_URL."
        )
    if "authorization violation" in text.lower():
        return "NATS refused the login. Check PERDURE_NATS_USER and PERDURE_NATS_PASSWORD."
    if "permissions violation" in text.lower():
        return (
            f"NATS reports a {text}. Check that PERDURE_NATS_USER is this service's own user, "
            "and that the server has the users of this release."
        )
    return None
