"""Which third-party packages an app uses, and their versions here."""

import sys
from importlib import metadata

_our_own: set[str] = set()


def note_our_own() -> None:
    """Before an app is imported. pydantic is the app's concern too, since its types rest on it."""
    _our_own.update(_top_levels() - {"pydantic"})


def loaded_packages() -> dict[str, str]:
    loaded = _top_levels() - _our_own - sys.stdlib_module_names
    found = {}
    for distribution in metadata.distributions():
        # `packages_distributions` gives the same, but looks at every file of every package.
        record = distribution.read_text("RECORD") or ""
        tops = {line.partition("/")[0].partition(".py,")[0] for line in record.splitlines()}
        if tops & loaded:
            found[distribution.name] = distribution.version
    return dict(sorted(found.items()))


def _top_levels() -> set[str]:
    return {name.partition(".")[0] for name in list(sys.modules)}
