from benchmarks import stages, tables
from benchmarks.figures import figure

OUTSIDE = "main (perdure_executor/app.py:1);Runner.run (asyncio/runners.py:118)"


def test_a_sample_belongs_to_the_innermost_stage_in_its_stack():
    call = f"{OUTSIDE};run (perdure_executor/calls/tools.py:1)"
    judging = f"{call};judge (perdure_gate/policy.py:1);BaseModel.__init__ (pydantic/main.py:1)"
    shares = stages.shares([f"{OUTSIDE} 1", f"{call} 3", f"{judging} 4"])
    assert {stage: share for stage, share in shares.items() if share} == {
        "event loop": 1 / 8,
        "turns, calls and requests": 3 / 8,
        "cards, rules and redaction": 4 / 8,
    }


def test_figures_are_laid_out_by_row_and_column():
    cells = {"NATS / One": 1, "Workers / One": 2, "NATS / Many": 3, "Workers / Many": 4}
    lines = tables.grid([figure(name, value, "µs") for name, value in cells.items()]).splitlines()
    assert (lines[0], lines[-1]) == ("| In µs | One | Many |", "| Workers | 2 | 4 |")
