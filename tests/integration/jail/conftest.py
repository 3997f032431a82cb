import compileall
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import perdure_contracts
import perdure_guard
import perdure_sandbox
from tests.integration.jail.cells import ORDINARY_UID, Cell

# Only root can be both.
USERS = {"root": 0, "ordinary": ORDINARY_UID} if os.getuid() == 0 else {"ordinary": os.getuid()}


@pytest.fixture(scope="session")
def code():
    """The jail's packages, where any user can read them. Nothing else can be imported with them."""
    with tempfile.TemporaryDirectory(prefix="perdure-jail-code-") as folder:
        os.chmod(folder, 0o755)
        for package in (perdure_contracts, perdure_guard, perdure_sandbox):
            shutil.copytree(package.__path__[0], f"{folder}/{package.__name__}")
        compileall.compile_dir(f"{folder}/perdure_sandbox", quiet=1)
        yield Path(folder)


@pytest.fixture(params=USERS)
def new_cell(request, code):
    folders = []

    # Not tmp_path, whose parents another user cannot enter. Landlock cannot wall off part of /tmp.
    def new_cell(walls, under="/var/tmp"):
        folders.append(Path(tempfile.mkdtemp(prefix="perdure-jail-", dir=under)).resolve())
        return Cell(folders[-1], code, USERS[request.param], walls)

    yield new_cell
    for folder in folders:
        shutil.rmtree(folder)


@pytest.fixture(params=["mounts", "landlock"])
def cell(request, new_cell):
    """As root and as an ordinary user, with namespaces and without."""
    return new_cell(request.param)
