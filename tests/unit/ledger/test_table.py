import csv
import io

import pytest

from perdure_ledger import table


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\uff1d1", '"=1'])
@pytest.mark.parametrize("before", ["", "  ", "\t", "\r", "\n", "a;", "a\n", "a; "])
@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_whatever_separates_them(formula, before, separator):
    event = {"kind": "alert", "name": before + formula, "text": before + formula}
    written = table.rows([{"index": 1, "time": "2030", "event": event}]).decode()
    read = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
    cells = [cell.lstrip() for row in read for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@\uff1d"))]


def test_other_text_stays_as_it_is_and_fits_in_a_cell():
    assert table.cell('a "b", c-d\né') == 'a "b", c-d\né'
    assert len(table.cell(";=" * 50_000)) < 32_767
