"""A copy of an agent in this very process, for `perdure.testing` and `perdure replay`."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import cast

from perdure._definitions import App
from perdure._hosting import debugging, trees
from perdure._hosting.agents import HostedAgent
from perdure._hosting.deployment import Deployment
from perdure._hosting.files import AgentFiles
from perdure._hosting.surroundings import Surroundings, confined_to
from perdure_contracts.base import Instant
from perdure_contracts.entries import Branch, Create, Entry, Fork, Grant, Kept, Revoke, Snapshot
from perdure_contracts.holdings import Holdings
from perdure_contracts.manifest import Card
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_replay import holdings
from perdure_sandbox.worker import is_scaffolding


class _LocalFiles(AgentFiles):
    def _is_own(self, status: os.stat_result) -> bool:
        """This process has other files open, such as those that pytest captures output in."""
        with self.confined.unwatched():
            return any(os.path.samestat(status, path.lstat()) for path in self.root.rglob("*"))


class LocalAgent(HostedAgent):
    """It does for itself what a seat and a worker do. All payloads must be inflated."""

    def __init__(
        self, deployment: Deployment, app: App, base: Create | Snapshot, ever_held: Iterable[Card]
    ) -> None:
        debugging.install()
        kept = Kept.model_validate_json(str(base.kept)) if isinstance(base, Snapshot) else None
        self._id = agent = AgentId.parse(kept.agent if kept else cast(Create, base).agent)
        self._deployment = deployment
        self._holdings = kept.holdings if kept else Holdings()
        self.tree = trees.Tree(Path(tempfile.mkdtemp(dir=deployment.scratch)), is_scaffolding)
        changes = trees.CHANGES.validate_json(str(getattr(base, "files", None) or "[]"))
        widest = deployment.widest(agent.type, ever_held)
        deployment.provision(agent.type, self.tree.root, changes, widest)
        wallet = deployment.wallet(agent.type, self._holdings)
        self._confined = confined_to(deployment, agent.type, wallet, self.tree.root, "agent")
        self._surroundings = surroundings_of(deployment, agent, self.tree.root)
        files = _LocalFiles(self._confined, present=True)
        with self._surroundings.entered():
            super().__init__(app.agents[agent.type], base, files, deployment.file_tools(agent.type))
        self.feed(kept.queue if kept else ())

    def feed(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Grant | Revoke | Branch):
                self._holdings = holdings.after(self._holdings, entry)
                self._confined.use(self._deployment.wallet(self._id.type, self._holdings))
            if isinstance(entry, Fork):
                agent = AgentId.parse(entry.agent)
                self._surroundings = surroundings_of(self._deployment, agent, self.tree.root)
            with self._surroundings.entered():
                super().feed([entry])

    def read(self, method: str, args: str, now: Instant, *, deeply: bool) -> Result:
        with self._surroundings.entered():
            return super().read(method, args, now, deeply=deeply)

    def take_snapshot(self) -> Result:
        with self._surroundings.entered():
            return self.save()

    def close(self) -> None:
        with self._surroundings.entered():
            super().close()
        shutil.rmtree(self.tree.root, ignore_errors=True)


def surroundings_of(deployment: Deployment, agent: AgentId, files: Path | None) -> Surroundings:
    env = deployment.environment(agent.type) | {"PERDURE_AGENT_ID": str(agent)}
    return Surroundings(env, files)
