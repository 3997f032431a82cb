"""How xdist shares the tests out, so that each costly fixture is set up once and ended early."""

import functools
from pathlib import Path

import pytest
from xdist.scheduler import LoadScopeScheduling

_ROOT = Path(__file__).parents[2]


@functools.cache
def _shares_fixtures(folder):
    conftest = folder / "conftest.py"
    return conftest.is_file() and 'scope="package"' in conftest.read_text()


def _lot_of(nodeid):
    """What one worker runs in one go: a file, or a whole folder whose files share fixtures."""
    file = _ROOT / nodeid.partition("::")[0]
    return str(file.parent if _shares_fixtures(file.parent) else file)


class _ByLot(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        return _lot_of(nodeid)


class _Folder(pytest.Package):
    """Where there is no __init__.py, pytest would keep a package's fixtures for the session."""

    def setup(self):
        pass


def pytest_ignore_collect(collection_path, config):
    """Each worker would otherwise import every test module, to run a tenth of them."""
    if config.option.markexpr == "full" and collection_path.match("test_*.py"):
        return "mark.full" not in collection_path.read_text("utf-8") or None
    return None


def pytest_collect_directory(path, parent):
    return _Folder.from_parent(parent, path=path) if _shares_fixtures(path) else None


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    config.option.loadscopereorder = False
    return _ByLot(config, log)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Lots that were given more time start first. The rest go from chaos down to unit tests."""
    if hasattr(config, "workerinput"):
        seconds = {}
        for item in items:
            marker, lot = item.get_closest_marker("timeout"), _lot_of(item.nodeid)
            seconds[lot] = max(seconds.get(lot, 0), marker.args[0] if marker and marker.args else 0)
        items.sort(key=lambda item: -seconds[_lot_of(item.nodeid)])
