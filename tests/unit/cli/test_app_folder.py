import os

import pytest

from perdure_cli.app_folder import read_app
from perdure_contracts import limits
from perdure_contracts.problems import Refusal
from perdure_gate.bundles import unpack

MANIFEST = "app: shop\nmodules: [shop]\n"


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / ".hidden parent" / "shop"
    write(folder, "shop.py")
    (folder / "perdure.yaml").write_text(MANIFEST)
    return folder


def test_hidden_files_environments_caches_and_pipes_are_left_out(folder):
    write(folder, "data/données.txt", ".env", ".git/config", "data/.key", "__pycache__/a.pyc")
    write(folder, "any name/pyvenv.cfg", "any name/lib/big.py", "node_modules/a/b.js")
    (folder / "any name/python").symlink_to(folder.parent)
    os.mkfifo(folder / "pipe")
    assert set(unpack(read_app(folder))) == {"perdure.yaml", "shop.py", "data/données.txt"}


def test_a_hidden_file_that_the_manifest_names_goes_in_without_its_neighbours(folder):
    write(folder, ".config/wanted", ".config/secret")
    files = "agents:\n  Shop:\n    files: [{path: /workspace/a, source: ./.config/wanted}]\n"
    (folder / "perdure.yaml").write_text(MANIFEST + files)
    assert set(unpack(read_app(folder))) == {"perdure.yaml", "shop.py", ".config/wanted"}


def test_links_inside_the_folder_are_followed(folder):
    write(folder, "data/a.txt")
    (folder / "alias").symlink_to("data")
    (folder / "b.txt").symlink_to("data/a.txt")
    files = unpack(read_app(folder))
    assert files["alias/a.txt"] == files["b.txt"] == b"data/a.txt"


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("../outside.txt", "outside the app's folder"),
        ("..", "outside the app's folder"),
        ("missing", "a link to nothing"),
        ("link", "a link to nothing"),
        (".", "a folder that holds it"),
    ],
)
def test_a_link_that_leaves_the_folder_or_leads_nowhere_is_refused(folder, target, fault):
    write(folder.parent, "outside.txt")
    (folder / "link").symlink_to(target)
    with pytest.raises(Refusal, match=fault):
        read_app(folder)


def test_a_fault_in_the_manifest_is_named_by_the_users_own_path(folder):
    (folder / "perdure.yaml").write_text(f"{MANIFEST}agnets: {{}}\n")
    with pytest.raises(Refusal, match='"agents"') as caught:
        read_app(folder)
    assert str(folder / "perdure.yaml") in caught.value.detail


def test_a_missing_module_is_found_before_anything_is_sent(folder):
    (folder / "shop.py").unlink()
    with pytest.raises(Refusal, match="shop"):
        read_app(folder)


def test_a_folder_with_no_manifest_is_refused(tmp_path):
    with pytest.raises(Refusal, match="perdure init"):
        read_app(tmp_path)


def test_a_file_past_the_limit_is_named(folder):
    with (folder / "weights.bin").open("wb") as sparse:
        sparse.truncate(limits.BUNDLE_BYTES + 1)
    with pytest.raises(Refusal, match=r"weights\.bin"):
        read_app(folder)
