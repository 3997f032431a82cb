"""Reads perdure.yaml, and refuses one that would not do what it seems to say."""

import posixpath
import re
from collections.abc import Iterable

from perdure_contracts.manifest import MANIFEST_FILE, Manifest
from perdure_contracts.revisions import Definitions
from perdure_gate import documents
from perdure_gate.manifest.checks import faults_of
from perdure_gate.manifest.references import missing_definitions, missing_sources
from perdure_gate.quoting import quoted

__all__ = ["LoadedManifest", "load_manifest"]

_UNQUOTED_GRANT = re.compile(
    r"\s*(?:-\s+|\w+:\s*(?:\[\s*)?)?[\u201c\u2018]?(\w+\([^()]*\)\s*@[^#]*)"
)


class _Draft(Manifest):
    """Lets the rest be checked even when these two are wrong. `faults_of` demands them."""

    app: str = ""
    modules: tuple[str, ...] = ()


class LoadedManifest:
    """A manifest that is sound in itself, and still knows its lines for the checks to come."""

    def __init__(self, document: documents.Document[_Draft]) -> None:
        self._document = document
        plain = document.value.model_dump()
        for agent in plain["agents"].values():
            for file in agent["files"]:
                file["source"] = posixpath.normpath(file["source"])  # As the bundle names it.
        self.manifest = Manifest.model_validate(plain)

    def check_sources(self, names: Iterable[str]) -> None:
        """Refuse a module or a file's source that is not among the bundle's files."""
        self._document.refuse_any(missing_sources(self.manifest, set(names)))

    def check_definitions(self, definitions: Definitions) -> None:
        """Refuse an agent type, method, tool or middleware that the code does not define."""
        self._document.refuse_any(missing_definitions(self.manifest, definitions))


def load_manifest(data: bytes, filename: str = MANIFEST_FILE) -> LoadedManifest:
    """Raises one refusal, with a line for each fault: `file:line: key: what to do`."""
    return LoadedManifest(documents.load(data, filename, _Draft, check=faults_of, advise=_advise))


def _advise(line: str) -> str | None:
    if not (unquoted := _UNQUOTED_GRANT.match(line)):
        return None
    grant = quoted(unquoted[1].rstrip(" ,]\u201d\u2019"))
    return f'YAML splits a grant at ": ". Put it in straight quotes: {grant}'
