import pytest

from perdure_cli.app_folder import read_app
from perdure_cli.starter import write_starter
from perdure_contracts.problems import Refusal
from perdure_gate.bundles import unpack
from perdure_gate.manifest import load_manifest


@pytest.mark.parametrize(
    ("folder", "app"),
    [("My Shop!", "my-shop"), ("2026-notes", "notes"), ("日記", "starter"), ("no", "no")],
)
def test_any_folder_gives_a_valid_app_that_is_named_after_it(tmp_path, folder, app):
    assert write_starter(tmp_path / folder)[0] == app
    files = unpack(read_app(tmp_path / folder))
    assert load_manifest(files["perdure.yaml"]).manifest.app == app


def test_nothing_is_written_if_any_file_is_in_the_way(tmp_path):
    (tmp_path / "perdure.yaml").write_text("mine")
    with pytest.raises(Refusal, match=r"perdure\.yaml"):
        write_starter(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"perdure.yaml": "mine"}
