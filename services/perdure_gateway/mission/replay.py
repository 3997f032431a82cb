"""A saved run as one HTML file: the Mission page's own modules, styles and fonts, with the run.

The CLI runs this as a process, with the run's file and the name of the one to write beside it.
"""

import base64
import hashlib
import json
import posixpath
import re
import sys
from pathlib import Path

from perdure_gateway.mission import page
from perdure_gateway.routes.console import FOLDER


def replay_of(run_file: Path) -> str:
    run = json.loads(run_file.read_bytes())
    # The processes' logs stay out: they are long, and the file is made to be passed on.
    run["files"] = [name for name in run["files"] if name.endswith((".json", ".jsonl"))]
    evidence = {name: (run_file.parent / name).read_text("utf-8") for name in run["files"]}
    files = page.files()
    modules = {name: _inlined(name, files) for name in files if name.endswith(".js")}
    import_map = json.dumps({"imports": modules})
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src data: 'sha256-{digest}'; style-src data:; "
        "img-src data:; font-src data:; base-uri 'none'; form-action 'none'"
    )
    return page.document(
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        _data("saved", {"run": run, "evidence": evidence}),
        _data("licences", (FOLDER / "vendor" / "LICENSES.txt").read_text("utf-8")),
        f'<link rel="icon" href="{_inlined(page.LOGO, files)}">',
        f'<link rel="stylesheet" href="{_inlined(page.STYLE, files)}">',
        f'<script type="importmap">{import_map}</script>',
        f'<script type="module" src="{modules[page.SCRIPT]}"></script>',
    )


def _inlined(name: str, files: dict[str, bytes]) -> str:
    """A `data:` URL. Nothing is relative to one, so modules name each other by the import map."""
    content, suffix = files[name], posixpath.splitext(name)[1]

    def rewrite(reference: re.Match[str]) -> str:
        other = page.resolve(name, reference)
        return f'{reference["before"]}{other if suffix == ".js" else _inlined(other, files)}"'

    if pattern := page.REFERENCES.get(suffix):
        content = pattern.sub(rewrite, content.decode()).encode()
    return f"data:{page.media_type(name)};base64,{base64.b64encode(content).decode()}"


def _data(name: str, value: object) -> str:
    # With no "<" in it, no text that an agent wrote can end the element.
    text = json.dumps(value).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'


if __name__ == "__main__":
    source = Path(sys.argv[1])
    source.with_name(sys.argv[2]).write_text(replay_of(source), "utf-8")
