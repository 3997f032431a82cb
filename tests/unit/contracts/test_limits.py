import re
from pathlib import Path

from perdure_contracts import limits

UNITS = {"KiB": limits.KIB, "MiB": limits.MIB}


def test_the_table_of_limits_agrees_with_the_code():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text()
    rows = [line.split(" | ") for line in page.splitlines() if line.endswith("` |")]
    stated = {}
    for _, limit, _, constant in rows:
        number, unit = re.fullmatch(r"([\d,]+) ?(\w*)", limit).groups()
        stated[constant.strip("` |")] = int(number.replace(",", "")) * UNITS.get(unit, 1)
    assert len(stated) == page.count("\n| ") - 1
    assert stated == {name: getattr(limits, name) for name in stated}


def test_every_limit_is_in_use(pytestconfig):
    folders = (pytestconfig.rootpath / name for name in ("contracts", "libs", "services"))
    source = "".join(path.read_text("utf-8") for each in folders for path in each.rglob("*.py"))
    unused = set(filter(str.isupper, vars(limits))) - set(re.findall(r"limits\.(\w+)", source))
    # The reviewer agent is deployed as an app, and so can import only the SDK.
    assert unused == {"REVIEW_TOKENS"}
    assert f"\n_MAX_TOKENS = {limits.REVIEW_TOKENS}\n" in source
