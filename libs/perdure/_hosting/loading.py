"""Importing an app."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from perdure import _integrations
from perdure._definitions import App
from perdure._hosting import effects
from perdure.errors import DefinitionError
from perdure_replay import intercept


def load_app(folder: Path, modules: Sequence[str]) -> App:
    intercept.install()
    effects.install()
    _integrations.install()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    for name in modules:
        if not _is_from(importlib.import_module(name), folder):
            raise DefinitionError(
                f'The module "{name}" has the name of one that is already loaded. Rename it.'
            )
    return App.of([module for module in list(sys.modules.values()) if _is_from(module, folder)])


def _is_from(module: object, folder: Path) -> bool:
    # Not `getattr`, which would set off the modules that import lazily.
    file = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(file, str) and file.startswith(f"{folder}/")
