"""Write contracts/generated from the models. With --check, fail if it is out of date instead."""

import argparse
import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import nats_config
from perdure_contracts import (
    backtests,
    backups,
    executor_api,
    frames,
    holds,
    machines,
    models_api,
    oplog_api,
    policy,
    policy_api,
    proposals,
    pulses,
    record_api,
    secrets,
)
from perdure_contracts.calls import Call
from perdure_contracts.endpoints import PROBLEM_HEADER, RECONNECTED, Endpoint
from perdure_contracts.files import Change
from perdure_contracts.local import Connection
from perdure_contracts.manifest import Manifest
from perdure_contracts.margins import GlossedFrame
from perdure_contracts.mission import Run
from perdure_contracts.people import StoredPerson, StoredSignIn
from perdure_contracts.problems import Problem
from perdure_contracts.record import Event
from perdure_contracts.revisions import Revision
from perdure_contracts.streams import Checkpoint, Halt, Layout, Receipt
from perdure_contracts.tokens import StoredToken
from perdure_gateway.api import build_api

Document = dict[str, Any]

SCHEMAS: dict[str, type[BaseModel]] = {
    "call": Call,
    "change": Change,
    "checkpoint": Checkpoint,
    "connection": Connection,
    "event": Event,
    "frame": GlossedFrame,
    "halt": Halt,
    "hold": holds.HoldEvent,
    "layout": Layout,
    "machine": machines.StoredMachine,
    "machine-report": machines.StoredReport,
    "manifest": Manifest,
    "mission-run": Run,
    "person": StoredPerson,
    "policy-containment": policy.Containment,
    "policy-keys": policy.Keys,
    "policy-rules": policy.RuleSet,
    "policy-settings": policy.SettingsChange,
    "proposal": proposals.Proposal,
    "receipt": Receipt,
    "record-batch": record_api.BatchHead,
    "revision": Revision,
    "secret": secrets.StoredSecret,
    "sign-in": StoredSignIn,
    "token": StoredToken,
}
ENDPOINTS: tuple[Endpoint[Any, Any], ...] = (
    *executor_api.ENDPOINTS,
    *backtests.ENDPOINTS,
    *holds.ENDPOINTS,
    *proposals.ENDPOINTS,
    *models_api.ENDPOINTS,
    *oplog_api.ENDPOINTS,
    *policy_api.ENDPOINTS,
    *record_api.ENDPOINTS,
    *secrets.ENDPOINTS,
)
# The subjects that are not endpoints: what each is for, and its message, if that has a body.
SUBJECTS: dict[str, tuple[str, type[BaseModel] | None]] = {
    "oplog.{shard}.{agent}": ("Append a frame to an agent's log.", frames.Frame),
    policy.KEYS_SUBJECT: ("Say which key signs the policy.", policy.Signed),
    policy.RULES_SUBJECT: ("Store a revision of the rules.", policy.Signed),
    policy.SETTINGS_SUBJECT: ("Store the workspace's settings.", policy.Signed),
    policy.CONTAINMENT_SUBJECT: ("Store a measure, or its lifting.", policy.Signed),
    policy.LOCKDOWN_SUBJECT: ("Store a rule's lockdown of a session.", policy.Lockdown),
    record_api.BATCH_SUBJECT: ("Append a batch to the record: a head, then entries.", None),
    record_api.NOTE_SUBJECT: ("Append the batch that holds one note.", None),
    executor_api.PRESENCE: ("Say that an executor is there, or leaves.", executor_api.Presence),
    backups.STANDSTILL: ("Stop every service for the milliseconds in the body, in decimal.", None),
    executor_api.ROLL_CALL: ("Make every executor publish its presence.", None),
    RECONNECTED: ("Say that requests under way may have been lost with a connection.", None),
    pulses.PULSE: ("Say that a replica lives, with its health and load.", pulses.Pulse),
    pulses.PULSE_CALL: ("Ask every replica for its pulse.", None),
    executor_api.PROBE: ("Ask whether an executor lives, and is leaving.", None),
}
PARAMETERS = {
    "agent": "The agent's id, percent-encoded, dots included.",
    "executor": "The id of one process: the owner of an agent's shard, or a backtest's replica.",
    "service": "The name of a service, such as `executor`.",
    "note": "The start of the SHA-256 of the note's id.",
    "shard": "The CRC-32 of the agent's id, modulo 256.",
}
HEADERS: dict[type[BaseModel], dict[str, str]] = {
    Problem: {PROBLEM_HEADER: "The problem's code. It marks a reply as a refusal."},
    frames.Frame: {
        frames.HASH_HEADER: "SHA-256 of the body.",
        frames.WRITER_HEADER: "The id of the executor that wrote the frame.",
        frames.DUE_HEADER: "From when the agent needs an executor. Absent when it is idle.",
    },
}


def asyncapi() -> Document:
    """From the tables. FastStream's generator would see only bytes, and no replies."""
    channels: Document = {}
    operations: Document = {}
    requests = {each.subject: (each.summary, each.request) for each in ENDPOINTS}
    for subject, (summary, model) in (SUBJECTS | requests).items():
        name = _name(subject)
        channels[name] = _channel(subject, model)
        operations[name] = {"action": "send", "summary": summary, "channel": _ref("channels", name)}
    for endpoint in ENDPOINTS:
        name = _name(endpoint.subject)
        channels[f"{name}.reply"] = _channel(None, endpoint.reply, Problem)
        operations[name]["reply"] = {"channel": _ref("channels", f"{name}.reply")}

    models = {Problem, *(model for _, model in (SUBJECTS | requests).values() if model)}
    ordered = sorted(models | {each.reply for each in ENDPOINTS}, key=lambda model: model.__name__)
    _, schemas = models_json_schema(
        [(model, "validation") for model in ordered], ref_template="#/components/schemas/{model}"
    )
    messages = {model.__name__: _message(model) for model in ordered}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "perdure's NATS subjects", "version": version("perdure")},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages, "schemas": _for_asyncapi(schemas["$defs"])},
    }


def _name(subject: str) -> str:
    return ".".join(token for token in subject.split(".") if not token.startswith("{"))


def _ref(*path: str) -> Document:
    return {"$ref": "/".join(("#", *path))}


def _channel(subject: str | None, *models: type[BaseModel] | None) -> Document:
    """With no subject, the inbox that the asker chooses for a reply."""
    names = [model.__name__ for model in models if model]
    return {
        "address": subject,
        "parameters": {
            name: {"description": text}
            for name, text in PARAMETERS.items()
            if f"{{{name}}}" in (subject or "")
        },
        "messages": {name: _ref("components", "messages", name) for name in names},
    }


def _message(model: type[BaseModel]) -> Document:
    message = {"payload": _ref("components", "schemas", model.__name__)}
    if headers := HEADERS.get(model):
        fields = {name: {"type": "string", "description": text} for name, text in headers.items()}
        message["headers"] = {"type": "object", "properties": fields}
    return message


def _for_asyncapi(schema: Any) -> Any:
    """pydantic writes a discriminator as OpenAPI does. AsyncAPI wants the field's name alone."""
    if isinstance(schema, list):
        return [_for_asyncapi(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value["propertyName"] if key == "discriminator" else _for_asyncapi(value)
        for key, value in schema.items()
    }


def generate() -> dict[str, str]:
    """The text of each file, by its path in the folder."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    documents = {"openapi.json": build_api().openapi(), "asyncapi.json": asyncapi()} | {
        f"schemas/{name}.json": dialect | model.model_json_schema()
        for name, model in SCHEMAS.items()
    }
    return {name: f"{json.dumps(document, indent=2)}\n" for name, document in documents.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail on drift")
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("generated"))
    options = parser.parse_args()

    wanted = {options.folder / name: text.encode() for name, text in generate().items()}
    present = {path: path.read_bytes() for path in options.folder.rglob("*.json")}
    if options.folder == parser.get_default("folder"):
        wanted |= nats_config.generate()
        present |= {path: path.read_bytes() for path in wanted if path.exists()}
    drifted = sorted(path for path in wanted | present if wanted.get(path) != present.get(path))
    if options.check and drifted:
        faults = "".join(f"{path} does not match the models.\n" for path in drifted)
        sys.exit(f"{faults}Run `make contracts`, and commit what it changes.")
    for path in drifted:
        if path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(wanted[path])
        else:
            path.unlink()


if __name__ == "__main__":
    main()
