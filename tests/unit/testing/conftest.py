from textwrap import dedent

import pytest

# Named here too, so that these tests do not depend on how the package was installed.
from perdure_pytest import perdure_app  # noqa: F401


@pytest.fixture
def write_app(tmp_path):
    def write(code, manifest="", name="shop"):
        (folder := tmp_path / name).mkdir()
        (folder / "perdure.yaml").write_text(f"app: {name}\nmodules: [main]\n{dedent(manifest)}")
        (folder / "main.py").write_text(f"import asyncio\nimport perdure\n{dedent(code)}")
        return folder

    return write


@pytest.fixture
def app_of(perdure_app, write_app):  # noqa: F811
    return lambda *args, **kwargs: perdure_app(write_app(*args, **kwargs))
