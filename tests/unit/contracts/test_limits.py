import re
from collections import Counter
from pathlib import Path

from perdure_contracts import limits

UNITS = {"KiB": limits.KIB, "MiB": limits.MIB}
NAMES = set(filter(str.isupper, vars(limits))) - {"KIB", "MIB"}
HEAD = "| What | Limit | Past it | Constant |"


def rows() -> list[tuple[str, int]]:
    """Each row's constant, and the value that it states."""
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text("utf-8")
    stated = []
    for line in page.splitlines():
        if line.startswith("| ") and line != HEAD:
            _, limit, _, constant = line.split(" | ")
            number, unit = re.fullmatch(r"([\d,]+) ?(\w*)", limit).groups()
            value = int(number.replace(",", "")) * UNITS.get(unit, 1)
            stated.append((constant.strip("` |"), value))
    return stated


def test_the_tables_of_limits_agree_with_the_code():
    stated = rows()
    assert stated == [(name, getattr(limits, name, None)) for name, _ in stated]


def test_every_limit_has_either_one_row_or_a_comment():
    source = Path(limits.__file__).read_text("utf-8")
    commented = re.findall(r"^(\w+) = .+  # \w", source, re.MULTILINE)
    told = Counter([*commented, *(name for name, _ in rows())])
    assert {name: told[name] for name in NAMES if told[name] != 1} == {}, (
        "Give each of these one row in docs/limits.md, or else a comment on its line in limits.py."
    )


def test_every_limit_is_in_use(pytestconfig):
    folders = (pytestconfig.rootpath / name for name in ("contracts", "libs", "services"))
    source = "".join(path.read_text("utf-8") for each in folders for path in each.rglob("*.py"))
    unused = NAMES - set(re.findall(r"limits\.(\w+)", source))
    # The reviewer agent is deployed as an app, and so can import only the SDK.
    assert unused == {"REVIEW_TOKENS"}
    assert f"\n_MAX_TOKENS = {limits.REVIEW_TOKENS}\n" in source
