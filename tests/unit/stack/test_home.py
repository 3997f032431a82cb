import os
import shutil

import pytest

from perdure_cli.stack import files
from perdure_cli.stack.home import Home, State
from perdure_cli.stack.processes import Process
from perdure_contracts import limits
from perdure_contracts.problems import Refusal


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    home.create()
    return home


def test_a_folder_with_someones_own_work_in_it_is_refused_and_untouched(tmp_path):
    (tmp_path / "work").mkdir()
    tmp_path.chmod(0o755)
    with pytest.raises(Refusal, match="holds work, which perdure did not make"):
        Home(tmp_path).create()
    assert os.listdir(tmp_path) == ["work"]
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def test_a_folder_that_all_users_share_is_not_closed_to_them(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(Refusal, match="shared with other users"):
        Home(tmp_path).create()
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777


def test_a_home_under_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Refusal, match="file is not a folder"):
        Home(tmp_path / "file" / "home").create()


def test_a_path_too_long_for_postgresql_is_refused(tmp_path):
    with pytest.raises(Refusal, match=f"at most {limits.HOME_PATH_BYTES} bytes"):
        Home(tmp_path.joinpath(*["x" * 100] * 10)).create()


def test_secrets_are_kept(home):
    assert home.secrets() == Home(home.path).secrets()


def test_damaged_secrets_are_reported_and_not_replaced(home):
    (home.path / "secrets.json").write_text("{")
    with pytest.raises(Refusal, match=r"secrets\.json is damaged"):
        home.secrets()
    assert (home.path / "secrets.json").read_text() == "{"


def test_a_copy_of_a_home_does_not_claim_the_originals_processes(home, tmp_path):
    home.save(State(processes=[Process.of("supervisor", os.getpid())]))
    copy = Home(shutil.copytree(home.path, tmp_path / "copy"))
    assert home.state().processes
    assert not copy.state().processes


def test_a_long_log_is_moved_aside_and_its_writer_carries_on(home):
    log = home.log("nats")
    with files.open_private(log) as writer:
        writer.truncate(limits.LOG_FILE_BYTES + 1)
        files.rotate(log)
        writer.write(b"next")
    assert log.read_bytes() == b"next"
    assert log.with_suffix(".log.1").stat().st_size == limits.LOG_FILE_BYTES + 1


def test_removing_a_tree_spares_what_its_links_point_to(tmp_path):
    kept, tree = tmp_path / "kept", tmp_path / "tree"
    kept.mkdir(mode=0o500)
    (tree / "locked").mkdir(parents=True)
    (tree / "locked" / "link").symlink_to(kept)
    (tree / "locked").chmod(0)
    files.remove_tree(tree)
    assert not tree.exists()
    assert kept.stat().st_mode & 0o777 == 0o500
