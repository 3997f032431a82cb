"""Runs a function on a module once it is imported, without being the one to import it."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

log = logging.getLogger(__name__)

Adapter = Callable[[ModuleType], None]


def after_import(adapters: Mapping[str, Adapter]) -> None:
    sys.meta_path.insert(0, _Finder(adapters))
    for name in adapters.keys() & sys.modules.keys():
        _adapt(sys.modules[name], adapters[name])


def _adapt(module: ModuleType, adapter: Adapter) -> None:
    try:
        adapter(module)
    except AttributeError as error:
        # The app may never use that part. If it does, an unrecorded effect is still refused.
        log.warning("perdure does not know this release of %s: %s", module.__name__, error)


class _Finder(MetaPathFinder):
    def __init__(self, adapters: Mapping[str, Adapter]) -> None:
        self._adapters = adapters

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._adapters:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec, spec.loader, self._adapters[name])
        return spec


class _Loader(Loader):
    def __init__(self, spec: ModuleSpec, real: Loader, adapter: Adapter) -> None:
        self._spec = spec
        self._real = real
        self._adapter = adapter

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._real
        self._real.exec_module(module)
        _adapt(module, self._adapter)
