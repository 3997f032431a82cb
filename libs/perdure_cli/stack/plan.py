"""Which programs make up a stack, and what each is told."""

import os
from typing import NamedTuple

from pydantic import Field

from perdure_cli.mission.launching import launcher
from perdure_cli.servers import Binary
from perdure_cli.stack.forks import Forks
from perdure_cli.stack.home import Home
from perdure_cli.stack.nats import Nats, Routes, node_names
from perdure_cli.stack.ports import LOOPBACK, Ports
from perdure_cli.stack.postgres import Postgres
from perdure_cli.stack.processes import Process
from perdure_cli.stack.program import HERE, Program, Site
from perdure_cli.stack.services import Service, has_models
from perdure_contracts.base import Contract
from perdure_contracts.local import Connection
from perdure_ledger.signing import signer_of

HTTP_PORT = "http"

_PASSED_ON = ("PERDURE_", "PYTHON", "SSL_CERT_")
# Where models are kept, and how to reach the hub. They may hold its token, or a proxy's password.
_FOR_HUB = ("HF_", "XDG_CACHE_HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_WEBHOOKS = tuple(
    f"PERDURE_{about}_WEBHOOK_{part}"
    for about in ("HOLD", "ALERT")
    for part in ("URL", "FORMAT", "KEY")
)
_OIDC_SECRET = "PERDURE_OIDC_CLIENT_SECRET"
# A service gets a credential only from the table below, never because the caller had it set.
_WITHHELD = (
    "PERDURE_TOKEN",
    "PERDURE_URL",
    "PERDURE_ADMIN_TOKEN",
    "PERDURE_DATABASE_URL",
    *_WEBHOOKS,
    "PERDURE_NATS_CA_FILE",
    _OIDC_SECRET,
    "PERDURE_POLICY_KEY",
    "PERDURE_REDACTION_KEY",
    "PERDURE_RECORD_FORMER_KEY",
    "PERDURE_RECORD_KEY",
    "PERDURE_SECRETS_KEY",
    "PERDURE_WEBHOOK_KEY",
)


class Order(Contract):
    """What `up` asks of the supervisor. It travels on the command line, so it holds no secret."""

    executors: int
    nats: Binary
    nats_nodes: int = 1
    postgres: Binary
    sites: dict[str, Site] = Field(default_factory=dict)
    """By name: the NATS nodes and services that do not run here, on loopback."""
    owner: Process | None
    lock: int
    """The descriptor of the home's lock, to be closed once the stack is ready."""


class Plan(NamedTuple):
    tiers: list[list[Program]]
    """In the order in which they stop. They all start at once."""
    ports: dict[str, int]
    connection: Connection


def draw_up(home: Home, order: Order, claims: Ports, forks: Forks | None = None) -> Plan:
    executors = [f"executor-{number}" for number in range(1, order.executors + 1)]
    last = home.state().ports
    nodes = node_names(order.nats_nodes)
    routes = [_route_of(node) for node in nodes if order.nats_nodes > 1]
    optional = ["redaction"] if has_models() else []
    names = (
        HTTP_PORT,
        *nodes,
        *routes,
        "postgres",
        "oplog",
        "gateway",
        "policy",
        "reviewer",
        *optional,
        "record",
        *executors,
    )
    ports = {name: claims.claim(last.get(name)) for name in names}

    secrets = home.secrets()
    nats = _nats_nodes(home, order, ports)
    postgres = Postgres(
        order.postgres,
        home.postgres,
        ports["postgres"],
        secrets.postgres_password,
        home.log("postgres"),
    )
    follows_policy = {"PERDURE_POLICY_PUBLIC_KEY": signer_of(secrets.policy_key).public_key}
    public_url = os.environ.get("PERDURE_PUBLIC_URL") or url_of(ports)
    settings = {
        "oplog": {
            # Only this service exports traces, and these may hold a collector's credentials.
            **{name: value for name, value in os.environ.items() if name.startswith("OTEL_")},
            "PERDURE_DATABASE_URL": postgres.url(),
            "PERDURE_REPLICAS": str(order.nats_nodes),
        },
        "policy": {
            "PERDURE_POLICY_KEY": secrets.policy_key,
            # All who follow it get their key from here too, so a new one cannot be a mistake.
            "PERDURE_POLICY_TAKE_OVER": "true",
        },
        "gateway": {
            "PERDURE_HTTP_HOST": LOOPBACK,
            "PERDURE_HTTP_PORT": str(ports[HTTP_PORT]),
            "PERDURE_ADMIN_TOKEN": secrets.admin_token,
            "PERDURE_MISSION": launcher(home.path / "missions").model_dump_json(),
            "PERDURE_PUBLIC_URL": public_url,
            _OIDC_SECRET: os.environ.get(_OIDC_SECRET, ""),
            "PERDURE_WEBHOOK_KEY": secrets.webhook_key,
            **follows_policy,
        },
        "reviewer": follows_policy
        | {name: os.environ[name] for name in _WEBHOOKS if name in os.environ},
        "redaction": follows_policy
        | {name: value for name, value in os.environ.items() if name.upper().startswith(_FOR_HUB)},
        "record": {
            # Which TPM holds its key, if one does.
            **{name: value for name, value in os.environ.items() if name.startswith("TPM2")},
            "PERDURE_DATABASE_URL": postgres.url(),
            "PERDURE_RECORD_KEY": secrets.record_key,
            "PERDURE_RECORD_FORMER_KEY": secrets.former_record_key or "",
            "PERDURE_SECRETS_KEY": secrets.secrets_key,
            **follows_policy,
        },
        "executor": {
            "PERDURE_HOME": str(home.path),
            "PERDURE_WORK_DIR": str(home.work),
            "PERDURE_PUBLIC_URL": public_url,
            "PERDURE_WEBHOOK_KEY": secrets.webhook_key,
            "PERDURE_SECRETS_KEY": secrets.secrets_key,
            **follows_policy,
        },
    }

    def service(name: str) -> Program:
        login = nats[0].env_of(role_of(name))
        login["PERDURE_NATS_URL"] = ",".join(node.url for node in nats)
        env = {**_callers_settings(), **login, **settings[role_of(name)]}
        env["PERDURE_REDACTION_KEY"] = secrets.redaction_key
        site = order.sites.get(name, HERE)
        return Service(role_of(name), env, ports[name], home.log(name), site, forks)

    tiers: list[list[Program]] = [
        [service("gateway")],
        [service(name) for name in executors],
        [service(name) for name in ("oplog", "policy", "reviewer", "record", *optional)],
        [*nats, postgres],
    ]
    return Plan(tiers, ports, Connection(url=url_of(ports), token=secrets.admin_token))


def _nats_nodes(home: Home, order: Order, ports: dict[str, int]) -> list[Nats]:
    folders, password = home.nats_folders(order.nats_nodes), home.secrets().nats_password
    sites = {node: order.sites.get(node, HERE) for node in folders}

    def routes(node: str) -> Routes | None:
        if order.nats_nodes == 1:
            return None
        every = {each: f"{site.host}:{ports[_route_of(each)]}" for each, site in sites.items()}
        return Routes(every[node], list(every.values()))

    return [
        Nats(order.nats, folder, ports[node], password, home.log(node), routes(node), sites[node])
        for node, folder in folders.items()
    ]


def _route_of(node: str) -> str:
    return f"{node}-route"


def role_of(name: str) -> str:
    return name.partition("-")[0]


def url_of(ports: dict[str, int]) -> str:
    return f"http://{LOOPBACK}:{ports[HTTP_PORT]}"


def _callers_settings() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_PASSED_ON) and name not in _WITHHELD
    }
