"""Each module has `check(data)`, which asserts what must hold for any bytes at all.

`SEEDS` are sound inputs to begin from, and `WORDS` mean something to the parser. A module that
needs files has `prepared(folder)` as well, and its `check` first takes what that yields.
"""

import contextlib
import functools
import importlib
import pkgutil

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name):
    return importlib.import_module(f"{__name__}.{name}")


@contextlib.contextmanager
def checker(target, folder):
    if hasattr(target, "prepared"):
        with target.prepared(folder) as prepared:
            yield functools.partial(target.check, prepared)
    else:
        yield target.check
