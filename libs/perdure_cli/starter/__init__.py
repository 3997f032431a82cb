"""The app that `perdure init` writes."""

import os
import re
from importlib.resources import files
from pathlib import Path

from perdure_contracts import limits
from perdure_contracts.problems import Code, Refusal


def write_starter(folder: Path) -> tuple[str, list[Path]]:
    """Write the app, named after its folder. Return its name and its files."""
    app = _app_name(folder.resolve().name)
    templates = sorted(
        (each for each in files(__name__).joinpath("template").iterdir() if each.is_file()),
        key=lambda each: each.name,
    )
    texts = {folder / each.name: each.read_text(encoding="utf-8") for each in templates}
    if taken := [str(path) for path in texts if os.path.lexists(path)]:
        detail = f"Nothing was written, so as to keep {' and '.join(taken)}. Name another folder."
        raise Refusal(Code.CONFLICT, detail)
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        with path.open("x", encoding="utf-8") as file:
            file.write(text.replace('app: "starter"', f'app: "{app}"'))
    return app, list(texts)


def _app_name(folder_name: str) -> str:
    name = re.sub(r"[^a-z0-9_-]+", "-", folder_name.lower()).lstrip("0123456789_-").rstrip("-")
    return name[: limits.APP_NAME_CHARS] or "starter"
