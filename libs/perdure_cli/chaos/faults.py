"""The faults. Each breaks something, undoes what will not mend itself, and names its victim."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM, Signals
from typing import NamedTuple

from perdure_bus.roster import SILENCE_SECONDS
from perdure_cli.chaos.driver import Driver
from perdure_cli.chaos.history import Damage, History
from perdure_cli.chaos.targets import Lacks, Power, Target
from perdure_cli.chaos.targets.machine import full_disk
from perdure_cli.chaos.targets.scratch import Scratch
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_cli.chaos.workloads import Bank
from perdure_cli.stack.services import SERVICES
from perdure_contracts import limits
from perdure_contracts.names import AgentId, suggest
from perdure_contracts.problems import Code, Refusal

# From just past the silence after which an executor is replaced.
_AWAY_SECONDS = (SILENCE_SECONDS + 0.5, SILENCE_SECONDS + 2)
# NATS holds an election 4 to 9 s after it last heard from a leader.
_NATS_AWAY_SECONDS = (SILENCE_SECONDS + 0.5, 11)
_FULL_SECONDS = (1, 3)

_soon = partial(patiently, seconds=limits.CHAOS_HEAL_SECONDS)


class Scene(NamedTuple):
    target: Target
    driver: Driver
    bank: Bank
    history: History
    struck: defaultdict[str, set[str]]
    """By role: the members that a fault has, until it has healed."""

    @property
    def scratch(self) -> Scratch:
        """No other target has the powers that lead here."""
        assert isinstance(self.target, Scratch)
        return self.target


Injector = Callable[[Scene, str, Random], Awaitable[str]]


class Fault(NamedTuple):
    role: str
    inject: Injector
    weight: float
    """Its share of a long run. One that stalls the whole cluster for long has a small one."""
    needs: tuple[Power, ...] = ()
    strikes_all: bool = False


async def _anyone(scene: Scene, role: str, dice: Random) -> str:
    if role == "nats" and Power.CLUSTER not in scene.target.lacks:
        stream = dice.choice(await _soon(scene.target.log_streams))
        return await _soon(partial(scene.target.leader, stream))
    victim = dice.choice(await _soon(partial(_spared, scene, role)))
    scene.struck[role].add(victim)
    return victim


async def _spared(scene: Scene, role: str) -> list[str]:
    members = await scene.target.members(role)
    if not (spared := [member for member in members if member not in scene.struck[role]]):
        raise NotYet(f"There is no {role} to strike")
    return spared


async def _stay_away(role: str, dice: Random) -> None:
    await asyncio.sleep(dice.uniform(*(_NATS_AWAY_SECONDS if role == "nats" else _AWAY_SECONDS)))


async def _end_one(scene: Scene, role: str, dice: Random, number: Signals = SIGKILL) -> str:
    victim = await _anyone(scene, role, dice)
    await scene.target.send([victim], number)
    return victim


async def _kill_all(scene: Scene, role: str, dice: Random) -> str:
    victims = await _soon(partial(_spared, scene, role))
    await scene.target.send(victims, SIGKILL)
    return ", ".join(victims)


async def _kill_meta_leader(scene: Scene, role: str, dice: Random) -> str:
    victim = await _soon(partial(scene.target.leader, None))
    await scene.target.send([victim], SIGKILL)
    return victim


async def _freeze(scene: Scene, role: str, dice: Random) -> str:
    victim = await _anyone(scene, role, dice)
    try:
        await scene.target.send([victim], SIGSTOP)
        await _stay_away(role, dice)
    finally:
        await scene.target.send([victim], SIGCONT)
    return victim


async def _cut(scene: Scene, role: str, dice: Random, *, from_all: bool = False) -> str:
    """Cut one off from the NATS nodes. An executor's tools can then still reach the ledger."""
    network, victim = scene.scratch.network, await _anyone(scene, role, dice)
    assert network
    others = network.sites if from_all else await scene.target.members("nats")
    with network.cut(victim, [other for other in others if other != victim]):
        await _stay_away(role, dice)
    return victim


async def _fill_disk(scene: Scene, role: str, dice: Random) -> str:
    everyone = dice.random() < 0.3
    victims = list(scene.scratch.disks) if everyone else [await _anyone(scene, role, dice)]
    with contextlib.ExitStack() as disks:
        for victim in victims:
            disks.enter_context(full_disk(scene.scratch.disks[victim]))
        await asyncio.sleep(dice.uniform(*_FULL_SECONDS))
    # After a failed write nats-server keeps its streams, or all of JetStream, off until a restart.
    await scene.target.send(victims, SIGKILL)
    return ", ".join(victims)


async def _damage_frame(scene: Scene, role: str, dice: Random) -> str:
    victim = scene.bank.sacrifice()
    agent = AgentId.parse(victim)
    async with scene.target.connect() as api:
        if (filing := await scene.driver.perform(api, scene.bank.filing(victim))).outcome != "ok":
            raise NotYet(f"{filing} failed before any damage was done: {filing.result}")
        *earlier, newest = await scene.scratch.frames(agent)
        if dice.random() < 0.5:
            how, lost = "lost a frame", [dice.choice(earlier), newest]
        else:
            body = bytearray(newest.body)
            body[dice.randrange(len(body))] ^= 1 << dice.randrange(8)
            how, lost, newest = "a flipped bit", [newest], newest._replace(body=bytes(body))
        await scene.scratch.rewrite(agent, newest, lost)
        damaged = await scene.scratch.frames(agent)
        attempt = await scene.driver.perform(api, scene.bank.filing(victim))
    scene.history.damages.append(Damage(how, attempt, await scene.scratch.frames(agent) != damaged))
    return victim


async def _drop_database(scene: Scene, role: str, dice: Random) -> str:
    await _soon(scene.scratch.drop_database)
    return role


# The redaction service is left alone: it keeps nothing, and a local stack may not have one.
_OTHER_SERVICES = [one for one in SERVICES if one not in ("executor", "gateway", "redaction")]

FAULTS = {
    "kill-executor": Fault("executor", _end_one, 44),
    "kill-all-executors": Fault("executor", _kill_all, 4, strikes_all=True),
    "stop-executor": Fault("executor", partial(_end_one, number=SIGTERM), 16),
    "freeze-executor": Fault("executor", _freeze, 16, (Power.FREEZE,)),
    "cut-executor": Fault("executor", _cut, 14, (Power.NETWORK,)),
    "kill-gateway": Fault("gateway", _end_one, 10),
    "freeze-gateway": Fault("gateway", _freeze, 3, (Power.FREEZE,)),
    **{f"kill-{service}": Fault(service, _end_one, 18) for service in _OTHER_SERVICES},
    **{f"freeze-{one}": Fault(one, _freeze, 8, (Power.FREEZE,)) for one in _OTHER_SERVICES},
    "kill-postgres": Fault("postgres", _end_one, 22, (Power.POSTGRES,)),
    "drop-database": Fault("postgres", _drop_database, 0.5, (Power.DATA,)),
    "kill-stream-leader": Fault("nats", _end_one, 3, (Power.CLUSTER,)),
    "kill-meta-leader": Fault("nats", _kill_meta_leader, 2, (Power.CLUSTER,)),
    "kill-all-nats": Fault("nats", _kill_all, 2, strikes_all=True),
    "freeze-nats": Fault("nats", _freeze, 2, (Power.FREEZE,)),
    "split-nats": Fault("nats", _cut, 2, (Power.NETWORK,)),
    "cut-nats": Fault("nats", partial(_cut, from_all=True), 1, (Power.NETWORK,)),
    "fill-disk": Fault("nats", _fill_disk, 2, (Power.DISK,)),
    "damage-frame": Fault("nats", _damage_frame, 3, (Power.DATA,)),
}


class Choice(NamedTuple):
    on: list[str]
    off: dict[str, str]
    """Those that the target cannot inject, and why."""


def choose(only: list[str], without: list[str], lacks: Lacks) -> Choice:
    for name in (*only, *without):
        if name not in FAULTS:
            raise Refusal(Code.INVALID, f"There is no fault {name!r}. {suggest(name, FAULTS)}")
    wanted = [name for name in FAULTS if name in (only or FAULTS) and name not in without]
    off = {name: lacks[need] for name in wanted for need in FAULTS[name].needs if need in lacks}
    if only and off:
        raise Refusal(
            Code.CONFLICT,
            "\n".join(f"{name} cannot be injected here: {why}." for name, why in off.items()),
        )
    if not (on := [name for name in wanted if name not in off]):
        raise Refusal(Code.INVALID, "That leaves no fault to inject. Leave fewer out.")
    return Choice(on, off)


def draw(names: list[str], count: int, seed: int) -> list[str]:
    """Each fault once, so that a short run misses none, and then by weight."""
    dice = Random(seed)
    weights = [FAULTS[name].weight for name in names]
    return (dice.sample(names, len(names)) + dice.choices(names, weights, k=count))[:count]
