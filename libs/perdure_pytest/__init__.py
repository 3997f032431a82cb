"""The `perdure_app` fixture. pytest loads this on every run, so it stands apart from the SDK."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from perdure.testing import App


@pytest.fixture
def perdure_app(request: pytest.FixtureRequest) -> Iterator[Callable[..., "App"]]:
    """`perdure_app(folder)` runs an app with no servers. See `perdure.testing.App`.

    A relative folder is looked for beside the test's file, and then in pytest's root folder.
    """
    from perdure.testing import App

    def open_app(folder: str | os.PathLike[str], **options: Any) -> App:
        beside = request.path.parent / folder
        found = beside if beside.exists() else request.config.rootpath / folder
        return apps.enter_context(App(found, **options))

    with contextlib.ExitStack() as apps:
        yield open_app
