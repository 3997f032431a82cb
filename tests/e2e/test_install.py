"""perdure as a new user gets it: installed in a new venv, and run far from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from perdure_cli.stack import files

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]

CHECKOUT = Path(__file__).parents[2]
ORDINARY_UID = 65534
IS_ROOT = os.geteuid() == 0
# Root's own interpreter may lie in root's home, which nobody else can enter.
PYTHON = "/usr/bin/python3" if IS_ROOT else sys.executable


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, umask=0o022, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}\n{result.stderr}"
    return result


@pytest.fixture(scope="module")
def folder():
    """Unlike pytest's own folders, one that every user may enter."""
    path = Path(tempfile.mkdtemp(prefix="perdure-install-"))
    path.chmod(0o755)
    yield path
    files.remove_tree(path)


@pytest.fixture(scope="module")
def repository(folder):
    """The checkout as it is now, committed or not, in a repository of its own."""
    path = folder / "repository"
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT).stdout
    for name in listing.split("\0"):
        if (CHECKOUT / name).is_file():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, path / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-mAll"]):
        run(*git, *arguments, cwd=path)
    return path


def pip(venv, *arguments):
    run(venv / "bin" / "python", "-m", "pip", "--disable-pip-version-check", *arguments)


def install(venv, requirement):
    # The first demo compiles what it imports, which is a small part of the whole.
    pip(venv, "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", requirement)
    return venv / "bin" / "perdure"


@pytest.fixture(scope="module")
def from_wheel(folder, repository):
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", repository)
    [wheel] = (folder / "dist").glob("*.whl")
    venv = folder / "wheel-venv"
    run("sh", CHECKOUT / ".ci" / "make-venv", venv, env={**os.environ, "PYTHON": PYTHON})
    return install(venv, wheel)


def test_the_wheel_holds_the_whole_console(from_wheel, folder):
    source = CHECKOUT / "services"
    console = [path for path in source.glob("perdure_gateway/console/**/*") if path.is_file()]
    [wheel] = (folder / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if name.startswith("perdure_gateway/console/")}
    assert held == {str(path.relative_to(source)) for path in console}
    assert "perdure_gateway/console/vendor/LICENSES.txt" in held


def test_an_install_from_git_has_the_files_of_the_wheel(from_wheel, folder, repository):
    def files_in(packages):
        paths = (path for path in packages.glob("perdure*/**/*") if path.is_file())
        kept = (path for path in paths if not re.search("__pycache__|dist-info", str(path)))
        return {path.relative_to(packages): path.read_bytes() for path in kept}

    venv, target = from_wheel.parents[1], folder / "from-git"
    pip(venv, "install", "--no-deps", "--no-compile", "-t", target, f"git+{repository.as_uri()}")
    (installed,) = venv.glob("lib/*/site-packages")
    assert Path("perdure/__init__.py") in files_in(target)
    assert files_in(target) == files_in(installed)


def test_an_ordinary_user_with_an_empty_home_runs_the_wheels_demo(from_wheel, folder):
    home = folder / "user"
    home.mkdir(mode=0o700)
    user = {"user": ORDINARY_UID, "group": ORDINARY_UID, "extra_groups": []} if IS_ROOT else {}
    if IS_ROOT:
        run("chown", "-R", f"{ORDINARY_UID}:{ORDINARY_UID}", home, from_wheel.parents[1])
    ours = ("PERDURE_", "XDG_", "TMPDIR", "PYTHON")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    env |= {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    result = run(from_wheel, "demo", "--json", cwd=home, env=env, **user)
    assert json.loads(result.stdout)["ok"] is True
