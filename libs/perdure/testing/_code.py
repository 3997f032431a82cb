"""An app's modules, in a process where tests and other apps import modules too."""

import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

from perdure._definitions import App
from perdure._hosting.deployment import Deployment
from perdure._hosting.loading import load_app
from perdure.errors import DefinitionError
from perdure_contracts import limits, saved
from perdure_contracts.manifest import MANIFEST_FILE
from perdure_contracts.problems import Refusal
from perdure_gate.manifest import load_manifest

_INTERCEPTED = ("asyncio", "os", "random", "time", "uuid")


class Code:
    """A module that the test has imported is used as it is. Others are imported afresh."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder = folder
        self._modules: dict[str, ModuleType] = {}
        self._displaced: dict[str, ModuleType] = {}
        self._before = dict(sys.modules)
        self._times_on_path = sys.path.count(str(folder))
        self._names = {path.stem for path in folder.iterdir() if path.suffix in ("", ".py")}
        try:
            self.deployment, self.app = self._load(scratch)
        except BaseException as error:
            self.close()
            if isinstance(error, Refusal):
                raise DefinitionError(error.detail) from None
            raise

    def activate(self) -> None:
        """Make this app's modules the ones that an import, or a snapshot, finds by their names."""
        if sys.path[0] != str(self._folder):
            self._leave_path()
            sys.path.insert(0, str(self._folder))
            self._displace_others()
        sys.modules.update(self._modules)

    def note_imports(self) -> None:
        """The app may import more of its modules as it runs."""
        for name in [name for name in sys.modules if name.partition(".")[0] in self._names]:
            if self._own_name(sys.modules[name]) == name:
                self._modules[name] = sys.modules[name]

    def close(self) -> None:
        self.note_imports()
        self._leave_path()
        for name, module in self._modules.items():
            if sys.modules.get(name) is module and self._before.get(name) is not module:
                del sys.modules[name]
        sys.modules.update({n: m for n, m in self._displaced.items() if self._before.get(n) is m})

    def _load(self, scratch: Path) -> tuple[Deployment, App]:
        path = self._folder / MANIFEST_FILE
        loaded = load_manifest(saved.read_file(path, limits.MANIFEST_BYTES), str(path))
        deployment = Deployment("test", loaded.manifest, self._folder, scratch)
        self._displace_others()
        imported = {
            name: own for name, module in self._before.items() if (own := self._own_name(module))
        }
        # The test may know a module as `apps.shop.main`. Two copies would define all things twice.
        aliases = {name: sys.modules.pop(name) for name, own in imported.items() if own != name}
        try:
            for name, module in aliases.items():
                sys.modules.setdefault(imported[name], module)
            with mock.patch.dict(os.environ, deployment.common_variables()):
                app = load_app(self._folder, loaded.manifest.modules)
        finally:
            sys.modules.update(aliases)
        self.note_imports()
        for name in imported:
            _intercept_early_imports(self._before[name])
        deployment.definitions = app.describe()
        loaded.check_definitions(deployment.definitions)
        return deployment, app

    def _displace_others(self) -> None:
        for name in [name for name in sys.modules if name.partition(".")[0] in self._names]:
            file = _file_of(sys.modules[name])
            if file and not file.is_relative_to(self._folder) and _is_in_an_app(file):
                self._displaced.setdefault(name, sys.modules.pop(name))

    def _own_name(self, module: object) -> str | None:
        """The name that the app itself would import the module by, if it is one of its own."""
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or not file.startswith(f"{self._folder}/"):
            return None
        parts = Path(file).relative_to(self._folder).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        return ".".join(parts) if all(part.isidentifier() for part in parts) else None

    def _leave_path(self) -> None:
        if sys.path.count(str(self._folder)) > self._times_on_path:
            sys.path.remove(str(self._folder))


def _file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file) if isinstance(file, str) else None


def _is_in_an_app(file: Path) -> bool:
    installed = "site-packages" in file.parts
    return not installed and any((folder / MANIFEST_FILE).exists() for folder in file.parents)


def _intercept_early_imports(module: ModuleType) -> None:
    """A `from time import time` that ran before any app was loaded has the real clock."""
    replacements = {
        id(inspect.unwrap(value)): value
        for name in _INTERCEPTED
        for value in vars(sys.modules[name]).values()
        if isinstance(value, staticmethod)
    }
    for name, value in list(vars(module).items()):
        setattr(module, name, replacements.get(id(value), value))
