"""One revision's code in a folder, and what its manifest lets each agent type do."""

import contextlib
import functools
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from perdure._hosting import trees
from perdure_contracts import limits
from perdure_contracts.files import Change
from perdure_contracts.holdings import Holdings
from perdure_contracts.manifest import Card, Manifest
from perdure_contracts.revisions import Definitions
from perdure_gate.cards import Request, Wallet, initial_cards
from perdure_replay.holdings import in_force
from perdure_sandbox.worker import folders_to_create, is_scaffolding


class Deployment:
    def __init__(
        self, revision: str, manifest: Manifest, folder: Path, scratch: Path | None = None
    ) -> None:
        self.revision = revision
        self.manifest = manifest
        self.folder = folder
        self.scratch = scratch or folder.parent
        self.definitions = Definitions(agents={}, tools={}, middleware=[])
        """Empty until a worker has imported the code."""
        self.uses_files = {name for name, agent in manifest.agents.items() if agent.files}
        """The agent types known to use files. Another joins when one of its agents first does."""
        self.file_tools = functools.cache(self._file_tools)
        self.provisioned = functools.cache(self._provisioned)
        self._wallet = functools.lru_cache(limits.DEPLOYMENT_WALLETS)(self._make_wallet)

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            _write(self.folder / name, content)

    def wallet(self, agent_type: str, holdings: Holdings | None = None) -> Wallet:
        """With no `holdings`, the manifest's cards alone."""
        initial = self._wallet(agent_type, None)
        if holdings is None or not (holdings.cards or holdings.revoked):
            return initial
        return self._wallet(
            agent_type, tuple(card for _, card in in_force(initial.cards, holdings))
        )

    def widest(self, agent_type: str, ever_held: Iterable[Card]) -> tuple[Card, ...]:
        """Cards that allow whatever the agent was allowed at any point of its history."""
        granted = (Card(lowerBound=card.lower_bound) for card in ever_held)
        return (*self.wallet(agent_type).cards, *granted)

    def provision(
        self, agent_type: str, folder: Path, changes: Iterable[Change], cards: tuple[Card, ...]
    ) -> None:
        """Lay out the files that a new agent has, with a snapshot's changes to them."""
        for file in self.manifest.agent(agent_type).files:
            _write(folder / file.path.lstrip("/"), (self.folder / file.source).read_bytes())
        for path in folders_to_create(self._wallet(agent_type, cards)):
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                (folder / path.lstrip("/")).mkdir()
        trees.apply(folder, changes)

    def environment(self, agent_type: str) -> dict[str, str]:
        """With no type, for the import that finds out which types there are."""
        return {
            **(self._variables(agent_type) if agent_type else self.common_variables()),
            "PERDURE_AGENT_TYPE": agent_type,
            "PERDURE_APP": self.manifest.app,
            "PERDURE_REVISION": self.revision,
        }

    def common_variables(self) -> dict[str, str]:
        """Those that every type in the manifest has, and so that a module may read at its top."""
        first, *rest = [self._variables(name) for name in self.manifest.agents] or [{}]
        return {name: value for name, value in first.items() if all(name in one for one in rest)}

    def _variables(self, agent_type: str) -> dict[str, str]:
        variables, wallet = self.manifest.agent(agent_type).env, self.wallet(agent_type)
        return {k: v for k, v in variables.items() if wallet.allows(Request("env", "read", k))}

    def _file_tools(self, agent_type: str) -> tuple[str, ...]:
        """The tools whose calls work on the agent's files, themselves or in their middleware."""
        manifest = self.manifest
        return tuple(
            tool
            for tool in self.definitions.tools
            if any(
                link.filesystem_access == "allowed"
                for link in (*manifest.chain(agent_type, tool), manifest.tool(agent_type, tool))
            )
        )

    def _make_wallet(self, agent_type: str, cards: tuple[Card, ...] | None) -> Wallet:
        initial = initial_cards(self.manifest, agent_type)
        return Wallet(self.manifest.app, cards or initial, initial)

    def _provisioned(self, agent_type: str) -> trees.Fingerprints:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            self.provision(agent_type, Path(folder), (), self.wallet(agent_type).cards)
            return trees.Tree(Path(folder), is_scaffolding).fingerprints()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
