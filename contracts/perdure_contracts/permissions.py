"""What each service may do on NATS. A service logs in under its own name.

A new service is one row of `RIGHTS`, and a new stream or bucket one line of `STORES`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from perdure_contracts import (
    backtests,
    backups,
    executor_api,
    holds,
    models_api,
    oplog_api,
    policy,
    policy_api,
    proposals,
    pulses,
    record_api,
    secrets,
    streams,
)
from perdure_contracts.endpoints import RECONNECTED, Endpoint
from perdure_contracts.names import NATS_ADMIN

INBOXES = "_INBOX"


class Store(NamedTuple):
    stream: str
    subjects: str


def bucket(name: str) -> Store:
    return Store(f"KV_{name}", f"$KV.{name}.>")


def objects(name: str) -> Store:
    return Store(f"OBJ_{name}", f"$O.{name}.>")


# A wildcard is a whole token, so there is no `OPLOG_*`. This means every stream not in `STORES`.
LOGS = Store("*", "oplog.>")
AUDIT = Store(streams.AUDIT, "audit.>")
ARCHIVE = Store(streams.ARCHIVE, "archive.>")
POLICY = Store(policy.POLICY, policy.SUBJECTS)
HOLDS, UNSETTLED = Store(streams.HOLDS, "hold.>"), Store(streams.UNSETTLED, "unsettled.>")
RECORD = Store(streams.RECORD, record_api.SUBJECTS)
BLOBS, SEGMENTS = objects(streams.BLOBS), objects(streams.SEGMENTS)
STORES = (
    *(AUDIT, ARCHIVE, POLICY, HOLDS, UNSETTLED, RECORD, BLOBS, SEGMENTS),
    *map(bucket, streams.BUCKETS),
)


class Rights(NamedTuple):
    asks: Sequence[Endpoint[Any, Any]] = ()
    answers: Sequence[Endpoint[Any, Any]] = ()
    publishes: Sequence[str] = ()
    subscribes: Sequence[str] = ()
    reads: Sequence[Store] = ()
    """One message at a time, from the stream's leader."""
    writes: Sequence[Store] = ()
    """And reads."""
    scans: Sequence[Store] = ()
    """With direct gets."""
    follows: Sequence[Store] = ()
    """With consumers."""
    purges: Sequence[Store] = ()
    creates: Sequence[Store] = ()


_EXECUTORS = (*executor_api.ENDPOINTS, *secrets.ENDPOINTS)
_BETWEEN_EXECUTORS = (
    executor_api.ADOPT,
    executor_api.HANDOVER,
    executor_api.NUDGE,
    executor_api.WAITS,
)
_HOLDS_WEBHOOK = f"{streams.HOLDS}.{holds.WEBHOOK_CONSUMER}"
_APPS = (bucket(streams.APPS), bucket(streams.REVISIONS))
_ABOUT_AGENTS = (bucket(streams.CHECKPOINTS), bucket(streams.HALTS), bucket(streams.RECEIPTS))

RIGHTS = {
    "gateway": Rights(
        asks=[
            *(one for one in _EXECUTORS if one not in _BETWEEN_EXECUTORS),
            *oplog_api.ENDPOINTS,
            *holds.ENDPOINTS,
            *policy_api.ENDPOINTS,
            *record_api.ENDPOINTS,
            *backtests.ENDPOINTS,
            *proposals.ENDPOINTS,
            *models_api.ENDPOINTS,
        ],
        publishes=[
            executor_api.ROLL_CALL,
            executor_api.PROBE,
            policy.LOCKDOWN_SUBJECT,
            pulses.PULSE_CALL,
        ],
        subscribes=[executor_api.PRESENCE, pulses.PULSE.format(service="*")],
        reads=[*_APPS, POLICY],
        writes=[
            BLOBS,
            *map(bucket, (streams.TOKENS, streams.PEOPLE, streams.MACHINES, streams.REPORTS)),
        ],
    ),
    "executor": Rights(
        asks=[*executor_api.ENDPOINTS, *holds.FOR_ENFORCEMENT_POINTS, models_api.SCORE],
        answers=_EXECUTORS,
        publishes=[
            executor_api.ROLL_CALL,
            executor_api.PROBE,
            executor_api.PRESENCE,
            policy.LOCKDOWN_SUBJECT,
        ],
        subscribes=[executor_api.ROLL_CALL, executor_api.PROBE, executor_api.PRESENCE],
        reads=[ARCHIVE, SEGMENTS, POLICY],
        writes=[LOGS, AUDIT, BLOBS, *_APPS, *_ABOUT_AGENTS, bucket(streams.SECRETS)],
        scans=[LOGS, POLICY],
        follows=[LOGS],
    ),
    "policy": Rights(answers=policy_api.ENDPOINTS, writes=[POLICY], scans=[POLICY]),
    "redaction": Rights(answers=models_api.ENDPOINTS, reads=[POLICY], scans=[POLICY]),
    "oplog": Rights(
        answers=oplog_api.ENDPOINTS,
        subscribes=[f"{oplog_api.APPENDED}>"],
        reads=[LOGS, AUDIT, HOLDS, UNSETTLED, RECORD, *_APPS, *_ABOUT_AGENTS],
        writes=[ARCHIVE, SEGMENTS, BLOBS, bucket(streams.CLUSTER)],
        scans=[LOGS],
        purges=[LOGS, AUDIT, HOLDS, SEGMENTS, BLOBS],
        creates=[LOGS, *STORES],
    ),
    "reviewer": Rights(
        asks=[
            *(executor_api.NUDGE, executor_api.DEPLOY, executor_api.INVOKE, executor_api.DELETE),
            *(record_api.SEARCH, record_api.CHECKPOINT, record_api.NOTE, policy_api.SHOW_RULES),
            *backtests.ENDPOINTS,
        ],
        answers=[*holds.ENDPOINTS, *proposals.ENDPOINTS],
        publishes=[
            executor_api.ROLL_CALL,
            executor_api.PROBE,
            f"$JS.API.CONSUMER.CREATE.{_HOLDS_WEBHOOK}",
            f"$JS.API.CONSUMER.MSG.NEXT.{_HOLDS_WEBHOOK}",
            f"$JS.ACK.{_HOLDS_WEBHOOK}.>",
            f"$JS.ACK.*.*.{_HOLDS_WEBHOOK}.>",
        ],
        reads=[POLICY, bucket(streams.APPS)],
        scans=[POLICY],
        subscribes=[executor_api.PRESENCE, f"{holds.CHANGED}>"],
        writes=[HOLDS, UNSETTLED, BLOBS, bucket(streams.WATCH)],
        purges=[UNSETTLED],
    ),
    "record": Rights(
        asks=[models_api.FIND_NAMES],
        answers=[*record_api.ENDPOINTS, *backtests.ENDPOINTS],
        reads=[
            *(LOGS, AUDIT, ARCHIVE, SEGMENTS, BLOBS, HOLDS, POLICY),
            *map(bucket, streams.WITH_HISTORY),
        ],
        writes=[RECORD],
        scans=[LOGS, AUDIT, POLICY, RECORD],
        purges=[bucket(streams.SECRETS)],
    ),
}

USERS = (*RIGHTS, NATS_ADMIN)


def inbox_prefix(user: str) -> str:
    """Where a user's replies must be sent, since it may subscribe to no other inbox."""
    return f"{INBOXES}.{user}"


def nats_users(passwords: Mapping[str, str]) -> list[dict[str, Any]]:
    """`authorization.users`, for nats-server's configuration. Each of `USERS` needs a password."""
    return [
        {"user": user, "password": passwords[user]}
        | ({} if user == NATS_ADMIN else {"permissions": _permissions(user, RIGHTS[user])})
        for user in USERS
    ]


def _permissions(user: str, rights: Rights) -> dict[str, dict[str, list[str]]]:
    publish = [RECONNECTED, *rights.publishes, *(endpoint.subject for endpoint in rights.asks)]
    publish += [pulses.PULSE.format(service=user), *(store.subjects for store in rights.writes)]
    if rights.answers:
        # Not `allow_responses`, under which an asker could have a reply sent to any subject at all.
        publish.append(f"{INBOXES}.>")
    denied: list[str] = []
    for request, stores in _requests(rights):
        publish += [f"$JS.API.{request.format(store.stream)}" for store in stores]
        if LOGS in stores:
            others = (store for store in STORES if store not in stores)
            denied += [f"$JS.API.{request.format(store.stream)}" for store in others]
    subscribe = [f"{inbox_prefix(user)}.>", RECONNECTED, backups.STANDSTILL, *rights.subscribes]
    subscribe += [pulses.PULSE_CALL, *(endpoint.subject for endpoint in rights.answers)]
    return {
        "publish": {"allow": _patterns(publish), "deny": _patterns(denied)},
        "subscribe": {"allow": _patterns(subscribe)},
    }


def _requests(rights: Rights) -> Iterator[tuple[str, Sequence[Store]]]:
    """JetStream's requests, each with the stores on which it is allowed."""
    # Every service opens the shared handles on storage, which needs these two.
    yield "STREAM.INFO.{}", [LOGS, *STORES]
    yield "STREAM.MSG.GET.{}", [bucket(streams.CLUSTER), *rights.reads, *rights.writes]
    yield "DIRECT.GET.{}", rights.scans
    yield "CONSUMER.CREATE.{}", rights.follows
    yield "CONSUMER.MSG.NEXT.{}.*", rights.follows
    yield "STREAM.PURGE.{}", rights.purges
    yield "STREAM.CREATE.{}", rights.creates


def _patterns(subjects: Iterable[str]) -> list[str]:
    return sorted({subject.format(executor="*") for subject in subjects})
