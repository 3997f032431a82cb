"""One revision, unpacked for workers, and what its manifest lets each agent type do."""

import contextlib
import functools
from collections.abc import Mapping
from pathlib import Path

from perdure_contracts.manifest import Manifest
from perdure_contracts.revisions import Definitions
from perdure_gate.cards import Request, Wallet, initial_cards
from perdure_sandbox.worker import folders_to_create


class Deployment:
    def __init__(self, revision: str, manifest: Manifest, folder: Path) -> None:
        self.revision = revision
        self.manifest = manifest
        self.folder = folder
        self.definitions = Definitions(agents={}, tools={}, middleware=[])
        """Empty until a worker has imported the code."""
        self.uses_files = {name for name, agent in manifest.agents.items() if agent.files}
        """The agent types known to use files. Another joins when one of its agents first does."""
        self.wallet = functools.cache(self._wallet)

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            _write(self.folder / name, content)

    def provision(self, agent_type: str, folder: Path) -> None:
        """Lay out the files that an agent of this type begins with."""
        for file in self.manifest.agent(agent_type).files:
            _write(folder / file.path.lstrip("/"), (self.folder / file.source).read_bytes())
        for path in folders_to_create(self.wallet(agent_type)):
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                (folder / path.lstrip("/")).mkdir()

    def environment(self, agent_type: str) -> dict[str, str]:
        variables = self.manifest.agent(agent_type).env
        wallet = self.wallet(agent_type)
        return {
            **{k: v for k, v in variables.items() if wallet.allows(Request("env", "read", k))},
            "PERDURE_AGENT_TYPE": agent_type,
            "PERDURE_APP": self.manifest.app,
            "PERDURE_REVISION": self.revision,
        }

    def file_tools(self, agent_type: str) -> tuple[str, ...]:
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

    def _wallet(self, agent_type: str) -> Wallet:
        return Wallet(self.manifest.app, initial_cards(self.manifest, agent_type))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
