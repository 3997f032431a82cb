"""One run, from the deployment to the report."""

import asyncio
import contextlib
import json
import logging
import secrets
import tempfile
from collections import defaultdict
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path

import uvloop

from perdure._api import Api, Document
from perdure._policy import Policy
from perdure.errors import PerdureError
from perdure_bus.cancellation import keep_cancellations
from perdure_cli import output
from perdure_cli.chaos.auditing import Auditor
from perdure_cli.chaos.driver import Driver
from perdure_cli.chaos.faults import FAULTS, Scene, choose, draw
from perdure_cli.chaos.gathering import Gatherer
from perdure_cli.chaos.history import Effect, History, Injection, Rebuild
from perdure_cli.chaos.nemesis import Nemesis
from perdure_cli.chaos.options import Options
from perdure_cli.chaos.report import Report, judge, tally
from perdure_cli.chaos.targets import Power, Target
from perdure_cli.chaos.waiting import NotYet, patiently
from perdure_cli.chaos.workloads import Bank, is_logged, own_workload
from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal

_RATE = 60
"""Invocations a second, unless more are needed to make the number that was asked for."""
_SECONDS_A_FAULT = 1.6


def run_against(opening: AbstractAsyncContextManager[Target], options: Options) -> Report:
    async def run() -> Report:
        async with opening as target, target.connect() as api:
            return await Run(target, api, options).perform()

    # Our own connection to NATS suffers the faults too, and that is no news.
    logging.getLogger("perdure_bus").setLevel(logging.ERROR)
    keep_cancellations()
    return uvloop.run(run())


class Run:
    def __init__(self, target: Target, api: Api, options: Options) -> None:
        name = secrets.token_hex(4)
        self._target = target
        self._api = api
        self._options = options
        self._choice = choose(options.only, options.without, target.lacks)
        self._history = History()
        self._driver = Driver(target.connect, self._history, name)
        self._bank = Bank(name, target.ledger, governed=Power.DATA not in target.lacks)
        self._scene = Scene(target, self._driver, self._bank, self._history, defaultdict(set))
        if options.app and options.script:
            self._workload = own_workload(options.app, options.script)
        else:
            self._workload = self._bank.workload(options.seed)
        self._gatherer = Gatherer(api, self._workload, self._history)
        self._auditor = Auditor(api, self._history)

    async def perform(self) -> Report:
        for name, why in self._choice.off.items():
            output.complain(f"{name} is off: {why}.")
        await self._drive(await self._deploy())
        output.complain("Waiting for all to come to rest, and reading the logs.")
        error = None
        try:
            await self._look()
        except (NotYet, PerdureError, OSError) as fault:
            error = f"The history could not be read to its end. {fault}"
        return await self._conclude(error)

    async def _deploy(self) -> Document:
        try:
            for role in sorted({FAULTS[name].role for name in self._choice.on}):
                await patiently(partial(self._target.check_whole, role), limits.CHAOS_HEAL_SECONDS)
        except NotYet as fault:
            detail = f"The cluster is not whole, so no fault was injected. {fault}"
            raise Refusal(Code.UNAVAILABLE, detail) from None
        if self._options.app and "damage-frame" in self._choice.on:
            await self._api.deploy(self._bank.bundle())
        if self._bank.rules and not self._options.app:
            await Policy(self._api).apply(self._bank.rules)
        app = await self._api.deploy(self._workload.bundle)
        for caller in self._workload.callers:
            is_logged(next(caller), app)  # A misspelt name is refused before anything is broken.
        await self._gatherer.note_bystanders()
        await self._auditor.keep_checkpoint()
        return app

    async def _drive(self, app: Document) -> None:
        options = self._options
        names = draw(self._choice.on, options.faults, options.seed)
        rate = max(_RATE, options.invocations / options.faults / _SECONDS_A_FAULT)
        nemesis = Nemesis(self._scene, options.seed, self._show)
        async with asyncio.TaskGroup() as tasks:
            load = tasks.create_task(self._driver.drive(self._workload.callers, app, rate))
            await nemesis.inject(names, options.invocations)
            await self._make_up_invocations()
            self._driver.stop()
            await asyncio.wait([load], timeout=options.settle)
            load.cancel()

    async def _make_up_invocations(self) -> None:
        """Go on to the number that was asked for, for as long as any are answered."""

        async def check_beyond(answered: int) -> None:
            if self._driver.answered == answered:
                raise NotYet

        with contextlib.suppress(NotYet):
            while (answered := self._driver.answered) < self._options.invocations:
                await patiently(partial(check_beyond, answered), self._options.settle)

    def _show(self, injection: Injection) -> None:
        driver = self._driver
        took = f"healed in {driver.now() - injection.began:.1f} s"
        output.complain(
            f"{driver.now():6.0f} s  {injection.number}/{self._options.faults} {injection.fault} "
            f"({injection.victim}) {'DID NOT HEAL' if injection.error else took}; "
            f"{driver.answered:,} answered, {driver.refused} refused, "
            f"the oldest open for {driver.longest_wait():.0f} s"
        )

    async def _look(self) -> None:
        history, seconds = self._history, limits.CHAOS_REBUILD_SECONDS
        await self._gatherer.gather(self._options.settle)
        await self._auditor.audit()
        history.finals = {read.agent: read for read in self._workload.finals}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._options.settle):
                reads = (self._driver.perform(self._api, read) for read in self._workload.finals)
                await asyncio.gather(*reads)
        lines = await patiently(self._target.read_ledger, seconds)
        history.effects = [Effect(*json.loads(line)) for line in lines]
        if any(injection.fault == "drop-database" for injection in history.injections):
            output.complain("Dropping the database once more, to compare its answers.")
            before = await patiently(self._gatherer.answers, seconds)
            await patiently(self._scene.scratch.drop_database, seconds)
            history.rebuild = Rebuild(before, await patiently(self._gatherer.answers, seconds))
        for damage in history.damages:
            show = partial(self._api.show_agent, damage.attempt.agent)
            damage.status = (await patiently(show, seconds))["status"]

    async def _conclude(self, error: str | None) -> Report:
        options, checks = self._options, judge(self._history, self._workload.checks)
        ok = error is None and all(check["ok"] for check in checks)
        folder = options.evidence
        if not (ok or folder):
            folder = Path(tempfile.mkdtemp(prefix="perdure-evidence-"))
        report: Report = {
            "ok": ok,
            "error": error,
            "seed": options.seed,
            "command": options.command(list(self._choice.off)),
            "checks": checks,
            **tally(self._history),
            "faults_off": self._choice.off,
            "evidence": str(folder) if folder else None,
            "seconds": round(self._driver.now(), 1),
        }
        if folder:
            self._history.save(folder)
            (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")
            await self._target.save_logs(folder / "logs")
        if ok and not options.app and (options.local or options.namespace):
            for agent in self._history.summaries:
                await self._api.delete_agent(agent)
        return report
