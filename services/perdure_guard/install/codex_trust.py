"""Whether the user has approved our hooks in Codex. This only reads: approving is theirs to do."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from perdure_guard.install.documents import Document, content_of


def unapproved(hooks: Path) -> list[str]:
    """The events whose hook Codex would skip."""
    path = hooks.with_name("config.toml")
    config = Document(path, content_of(path))
    are_off = config.get(["features", "hooks"]) is False
    return [
        event
        for event, key, digest in approvals(hooks)
        if are_off
        or config.get(["hooks", "state", key, "trusted_hash"]) != digest
        or config.get(["hooks", "state", key, "enabled"]) is False
    ]


def approvals(hooks: Path) -> Iterator[tuple[str, str, str]]:
    """For each hook of ours: its event, and the key and the digest that Codex stores."""
    document = Document(hooks, content_of(hooks))
    for event in document.table(["hooks"]):
        label = re.sub(r"(?<!^)[A-Z]", r"_\g<0>", event).lower()
        for place in range(len(document.items(["hooks", event]))):
            for within, hook in enumerate(document.items(["hooks", event, place, "hooks"])):
                if "perdure-hook" in str(hook):
                    identity = {"event_name": label, "hooks": [{"async": False} | hook]}
                    text = json.dumps(
                        identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False
                    )
                    digest = hashlib.sha256(text.encode()).hexdigest()
                    yield event, f"{hooks}:{label}:{place}:{within}", f"sha256:{digest}"
