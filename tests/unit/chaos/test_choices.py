import pytest
from typer.testing import CliRunner

from perdure_cli.app import app
from perdure_cli.chaos.faults import FAULTS, choose, draw
from perdure_cli.chaos.targets import Power
from perdure_cli.chaos.targets.kubectl import Kubectl
from perdure_cli.chaos.workloads import Bank, own_workload
from perdure_cli.stack.services import SERVICES
from perdure_contracts.problems import Refusal

NO_NETWORK = {Power.NETWORK: "there is no `ip`"}


def test_a_seed_decides_the_faults_and_a_short_run_has_each_once():
    names = list(FAULTS)
    assert draw(names, 200, seed=1) == draw(names, 200, seed=1) != draw(names, 200, seed=2)
    assert draw(names, 200, seed=1)[:50] == draw(names, 50, seed=1)
    assert sorted(draw(names, len(names), seed=1)) == sorted(names)


def test_a_seed_decides_the_invocations():
    def first(seed):
        callers = Bank("run", "127.0.0.1:1").workload(seed).callers
        return [next(caller) for caller in callers for _ in range(5)]

    assert first(1) == first(1) != first(2)


def test_every_service_that_a_stack_must_have_is_killed_and_frozen():
    needed = set(SERVICES) - {"redaction"}
    assert {f"{how}-{one}" for how in ("kill", "freeze") for one in needed} <= FAULTS.keys()


def test_a_fault_that_the_target_lacks_is_named_with_the_reason():
    choice = choose([], ["cut-nats"], NO_NETWORK)
    assert choice.off == dict.fromkeys(["cut-executor", "split-nats"], "there is no `ip`")
    assert set(choice.on) == FAULTS.keys() - {"cut-nats", *choice.off}


def test_asking_for_a_fault_that_the_target_lacks_is_refused():
    with pytest.raises(Refusal, match="cut-nats cannot be injected here: there is no `ip`"):
        choose(["kill-gateway", "cut-nats"], [], NO_NETWORK)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--only", "kill-gateway,kil-oplog"], 'Did you mean "kill-oplog"?'),
        (["--local", "--namespace", "perdure"], "two targets"),
        (["--app", "."], "go together"),
        (["--faults", "0"], "--faults"),
    ],
)
def test_wrong_usage_is_explained(words, said):
    result = CliRunner().invoke(app, ["chaos", *words])
    assert result.exit_code == 2
    assert said in result.output


@pytest.mark.parametrize("name", ["", "--all", "two words"])
def test_a_namespace_cannot_become_an_option_of_kubectl(name):
    with pytest.raises(Refusal, match="not a namespace's name"):
        Kubectl(name)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n", "has no invocations"),
        ('\n{"agent": "A/a"}', ":2: method: Field required"),
        ('{"agent": "A/a", "method": "m", "arg": {}}', ":1: arg: Extra"),
        ('{"agent": "a", "method": "m"}', ":1: 'a' does not name an agent"),
        ('{"agent": "town/A/a", "method": "m"}', ":1: 'town' is not an agent type"),
        ("run", ":1: Invalid JSON"),
    ],
)
def test_a_faulty_script_is_refused_with_its_line(pytestconfig, tmp_path, text, said):
    (script := tmp_path / "script.jsonl").write_text(text)
    with pytest.raises(Refusal, match=said):
        own_workload(pytestconfig.rootpath / "tests/apps/town", script)
