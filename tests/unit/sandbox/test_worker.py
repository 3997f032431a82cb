from perdure_contracts.manifest import Card
from perdure_gate.cards import Wallet
from perdure_sandbox.worker import folders_to_create, is_scaffolding


def folders(*paths, denied=()):
    def grants(paths):
        return [f"filesystem(?agent) @ ?agent : * : {path}" for path in paths]

    bounds = {"lowerBound": {"positive": grants(paths)}, "upperBound": {"negative": grants(denied)}}
    return folders_to_create(Wallet("app", [Card.model_validate(bounds)]))


def test_a_new_agent_gets_the_folders_at_which_its_grants_begin():
    assert folders("/out/daily/*", "/data/notes.txt") == ["/data", "/out", "/out/daily"]


def test_it_gets_a_workspace_only_if_the_card_allows_something_there():
    assert folders("/**") == ["/workspace"]
    assert folders("/**", denied=["/workspace/**"]) == []


def test_scaffolding_is_told_from_an_agents_own_links_and_folders(tmp_path):
    (tmp_path / "usr").symlink_to(".perdure/host/usr")
    (tmp_path / "lib").symlink_to("workspace/lib")
    (tmp_path / "etc").mkdir()
    names = (".perdure", "usr", "lib", "etc", "missing")
    assert [is_scaffolding(tmp_path, name) for name in names] == [True, True, False, False, False]
