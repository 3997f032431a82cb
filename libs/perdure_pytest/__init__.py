"""The `perdure_app` fixture. pytest loads this on every run, so it stands apart from the SDK."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from perdure.testing import App

_Path = str | os.PathLike[str]


@pytest.fixture
def perdure_app(request: pytest.FixtureRequest) -> Iterator[Callable[..., "App"]]:
    """`perdure_app(folder)` runs an app with no servers. See `perdure.testing.App`.

    A relative path is looked for beside the test's file, and then in pytest's root folder.
    """
    from perdure.testing import App

    def find(path: _Path) -> Path:
        beside = request.path.parent / path
        return beside if beside.exists() else request.config.rootpath / path

    def open_app(folder: _Path, *, rules: _Path | None = None, **options: Any) -> App:
        return apps.enter_context(App(find(folder), rules=rules and find(rules), **options))

    with contextlib.ExitStack() as apps:
        yield open_app
