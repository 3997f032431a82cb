import re
from pathlib import Path

from perdure_contracts.rules import Rule
from perdure_gate.cel.functions import FUNCTIONS, METHODS
from perdure_gate.rules import failed_examples, read_rules
from perdure_gate.rules.variables import VARIABLES

PAGE = (Path(__file__).parents[3] / "docs" / "rules.md").read_text()


def test_the_pages_rules_pass_their_examples():
    rules = read_rules(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1].encode(), "rules.md")
    assert all(rule.examples.match for rule in rules)
    assert (len(rules), failed_examples(rules)) == (2, [])


def test_the_page_names_every_key_variable_and_function():
    names = [*Rule.model_fields, *FUNCTIONS, *METHODS]
    for name, type_ in VARIABLES.items():
        names += [f"{name}.{field}" for field in type_.fields] or [name]
    assert [name for name in names if f"`{name}`" not in PAGE] == []
