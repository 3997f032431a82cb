"""The jail policy in force: the workspace's, or for a guard that stands alone, a file's."""

import functools
import logging
from pathlib import Path

from perdure_contracts import limits, saved
from perdure_contracts.policy import JailPolicy
from perdure_contracts.problems import Refusal
from perdure_gate.jail_policy import read_jail_policy
from perdure_guard.gate import Gate
from perdure_guard.jail.command import LAST_KNOWN
from perdure_guard.standalone import Standalone

log = logging.getLogger(__name__)

FILE = "jail.yaml"
"""In the guard's folder, where no jailed command can change it."""


async def in_force(gate: Gate) -> JailPolicy:
    """It also becomes the last known one."""
    known = _last_known(last := gate.home.file(LAST_KNOWN))
    if not isinstance(gate.workspace, Standalone):
        policy = (await gate.workspace.policy()).settings.jail
    elif (from_file := _from_file(gate.home.file(FILE))) is not None:
        policy = from_file
    else:
        return _decoded(known)
    if _encoded(policy) != known:
        try:
            gate.home.write(last, _encoded(policy))
        except OSError as error:
            log.error("The jail policy is in force, but no copy could be kept: %s", error)
    return policy


async def answer(gate: Gate, body: bytes) -> bytes:
    return _encoded(await in_force(gate))


def _last_known(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _encoded(policy: JailPolicy) -> bytes:
    """Nothing for the baseline, which spares the jail importing json."""
    return b"" if policy == JailPolicy() else policy.model_dump_json().encode()


def _decoded(known: bytes) -> JailPolicy:
    try:
        return JailPolicy.model_validate_json(known)
    except ValueError:
        return JailPolicy()


def _from_file(path: str) -> JailPolicy | None:
    """None if it is faulty."""
    try:
        return _read(saved.read_file(path, limits.MANIFEST_BYTES), path)
    except FileNotFoundError:
        return JailPolicy()
    except (OSError, Refusal):
        return None


@functools.lru_cache(maxsize=1)
def _read(data: bytes, path: str) -> JailPolicy | None:
    try:
        return read_jail_policy(data, path)
    except Refusal as refusal:
        log.error("The last good jail policy stays in force. %s", refusal.detail)
        return None
