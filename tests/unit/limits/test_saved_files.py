"""Files as people save them give what clean ones give, or a message that names the cause."""

import json

import pytest
from typer.testing import CliRunner

from perdure_cli import arguments
from perdure_cli.app import app
from perdure_cli.app_folder import load_manifest_in
from perdure_cli.chaos.workloads import own_workload
from perdure_contracts.problems import Refusal
from perdure_gateway.bodies import json_text
from perdure_guard.home import GuardHome
from perdure_guard.install.documents import Document, content_of
from perdure_guard.rules_file import revise

WORDS = "Größe 日本 мир 🎁"
RULES = f"# Ours\nrules:\n- id: r\n  when: tool.name == '{WORDS}'\n  action: block\n"
WAYS = {
    "clean": str.encode,
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "trailing spaces": lambda text: (text.replace("\n", "  \n") + "\n \n").encode(),
}


@pytest.fixture(params=WAYS)
def save(request, tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(WAYS[request.param](text))
        return tmp_path / name

    return save


def test_a_manifest(save, pytestconfig):
    clean = pytestconfig.rootpath / "tests/apps/town"
    file = save("perdure.yaml", f"# {WORDS}\n" + (clean / "perdure.yaml").read_text("utf-8"))
    assert load_manifest_in(file.parent).manifest == load_manifest_in(clean).manifest


def test_a_rule_file_reaches_the_gateway_in_utf_8(save):
    assert arguments.read_yaml(save("rules.yaml", RULES)).decode().split() == RULES.split()


def test_a_rule_file_and_the_calls_that_it_is_tried_on(save):
    calls = (json.dumps({"tool": {"name": name}}, ensure_ascii=False) for name in (WORDS, "b"))
    given = save("calls.jsonl", "\n".join(calls)).read_bytes()
    ran = CliRunner().invoke(app, ["rules", "check", str(save("rules.yaml", RULES))], input=given)
    assert [json.loads(line)["action"] for line in ran.stdout.splitlines()] == ["block", "allow"]


def test_the_guard_sees_a_change_of_one_letter_in_its_rule_file(save, tmp_path):
    (home := GuardHome(tmp_path)).create()
    for letter in "éè":
        rules = revise(home, str(save("rules.yaml", RULES.replace("ö", letter))))
        assert f"Gr{letter}ße" in rules.rules[0].when


def test_an_argument_file(save):
    file = save("args.json", json.dumps({"a": WORDS}, ensure_ascii=False, indent="\t"))
    assert json.loads(json_text(arguments.read_json(f"@{file}"))) == {"a": WORDS}


def test_a_chaos_script(save, pytestconfig):
    line = {"agent": "A/a", "method": "m", "args": {"a": f"{WORDS}\u2028"}}
    script = save("script.jsonl", json.dumps(line, ensure_ascii=False) + "\n")
    [caller] = own_workload(pytestconfig.rootpath / "tests/apps/town", script).callers
    assert next(caller).args == line["args"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mcp.json", f'{{\n\t// Ours\n\t"a": "{WORDS}",\n}}\n'),
        ("config.toml", f'# Ours\n\ta = "{WORDS}"\n'),
        ("config.yaml", f"# Ours\na: {WORDS}\n"),
    ],
    ids=["json", "toml", "yaml"],
)
def test_a_clients_settings(save, name, text):
    file = save(name, text)
    document = Document(file, content_of(file))
    document.set(["b"], 1)
    assert Document(file, document.content).table(()) == {"a": WORDS, "b": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\r\n"a": "café"}'.encode("cp1252"), r"args.json:2: The byte 0xE9 is not UTF-8"),
        (b'{\n// Ours\n"a": 1}', "at line 2 .* comments"),
        (b'{"a": 1,}', "trailing comma"),
    ],
    ids=["code page", "comment", "comma"],
)
def test_what_cannot_be_read_names_its_cause(tmp_path, content, cause):
    (tmp_path / "args.json").write_bytes(content)
    with pytest.raises(Refusal, match=cause):
        json_text(arguments.read_json(f"@{tmp_path}/args.json"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n\tb: 1\n", "line 2 is not YAML, which allows no tab"),
        ("a:\xa01\nb: 2\n", r"line 1 has U\+00A0"),
    ],
    ids=["tab", "no-break space"],
)
def test_an_odd_space_in_a_clients_yaml_is_named(tmp_path, text, cause):
    with pytest.raises(Refusal, match=cause):
        Document(tmp_path / "config.yaml", text.encode())
