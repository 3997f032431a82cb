import datetime
from xml.etree import ElementTree

import pytest

from benchmarks import publish, race, results, tables
from benchmarks.chart import chart
from benchmarks.figures import at_least, at_most, figure, growth, percentile
from benchmarks.peers.runners import FLOOR, OURS, Runner
from benchmarks.results import Results, Run
from benchmarks.workloads import Turn, in_turns


def run_of(*figures, load=0.0, scale=1):
    day = datetime.date(2026, 1, 1)
    fields = {"machine": "a laptop", "seconds": 1, "versions": {}}
    return Run(day=day, scale=scale, other_load=load, figures=list(figures), **fields)


def test_a_percentile_is_a_value_that_was_seen():
    assert [percentile(range(200, 0, -1), rank) for rank in (1, 50, 99, 100)] == [2, 100, 198, 200]


def test_rounds_are_compared_one_by_one():
    (peer,) = figure("x", [1, 30, 8], "ms", beside={"peer": [2, 10, 8]}).baselines
    assert (peer.ratio.low, peer.ratio.median, peer.ratio.high) == (0.5, 1, 3)


def test_a_baseline_with_fewer_rounds_is_compared_by_its_median():
    (peer,) = figure("x", [2, 4, 12], "ms", beside={"peer": [1, 3]}).baselines
    assert (peer.ratio.low, peer.ratio.median, peer.ratio.high) == (1, 2, 6)


@pytest.mark.parametrize(
    ("target", "met"),
    [(at_most(2), True), (at_most(1.9), False), (at_least(2), True), (at_least(3), False)],
)
def test_the_median_is_held_to_the_target(target, met):
    assert figure("x", [1, 2, 9], "ms", target).met is met


def test_linear_growth_passes_and_faster_growth_does_not():
    assert growth("x", 2, 21).met
    assert not growth("x", 2, 30).met


@pytest.mark.parametrize(("floor", "limit"), [(10_000, 1500), (1000, 700)])
def test_the_target_for_steps_comes_from_the_best_peer_or_the_floor(floor, limit):
    paces = {OURS: 9000, "slow": 50, "fast": 500, FLOOR: floor}
    turns = {name: [Turn(1000, 1000 / pace, [], 0)] for name, pace in paces.items()}
    assert race.sequence(turns, 1000).target.limit == pytest.approx(limit)


def test_work_that_trails_the_answers_counts_in_a_row_of_its_own():
    turn = Turn(1000, 1, [], 1)
    turns = {OURS: [turn._replace(trailing_seconds=1)], "peer": [turn], FLOOR: [turn]}
    answered, recorded, _ = race.crowd(turns, 64)
    assert (answered.value.median, recorded.value.median) == (1000, 500)


def test_numbers_keep_three_digits_and_have_no_exponent():
    shown = map(tables.number, (0, 0.000123456, 1.5, 10, 99.96, 123456))
    assert list(shown) == ["0", "0.000123", "1.5", "10", "100", "123,000"]


async def test_each_round_begins_with_another_runner():
    order = []

    async def work(runner):
        order.append(runner.name)

    await in_turns([Runner(name, None, list) for name in "abc"], work, rounds=3, seconds=600)
    assert "".join(order) == "abcbcacab"


def test_a_run_replaces_the_results_of_its_own_part_alone(tmp_path):
    path = tmp_path / "results.json"
    for part, value in (("hook", 1), ("jail", 2), ("hook", 3)):
        results.save(path, part, run_of(figure("x", value, "ms")))
    kept = {part: run.figures[0].value.median for part, run in Results.read(path).parts.items()}
    assert kept == {"hook": 3, "jail": 2}


def test_a_page_gets_its_figures_with_what_qualifies_them():
    page = "Before.\n<!-- figures: hook jail -->\nstale\n<!-- end -->\nAfter.\n"
    run = run_of(figure("a | b", 12, "ms", at_most(10)), load=1.5, scale=0.1)
    filled = publish.filled(page, taken := Results(parts={"hook": run}))
    assert r"| a \| b | 12 ms | At most 10 ms: **missed** |" in filled
    assert "other work used 1.5 cores. Taken at 0.1 of the usual size." in filled
    assert 'Not measured yet: `make bench PARTS="jail"`' in filled
    assert "stale" not in filled
    assert publish.filled(filled, taken) == filled


def test_the_headline_names_the_best_peer_which_is_never_the_floor():
    steps = figure("Steps", 9, "/s", at_least(1), {"slow": 1, "fast": 5, FLOOR: 99})
    page = "<!-- headline: race -->\n<!-- end -->"
    filled = publish.filled(page, Results(parts={"race": run_of(steps)}))
    assert "| Steps | 9 /s | 5 /s (fast) |" in filled
    assert "busy" not in filled


def test_the_charts_bars_are_in_proportion():
    drawn = chart([figure("a < b", 20, "ms", at_most(1), {"peer": 100})], "")
    _, ours, theirs = ElementTree.fromstring(drawn).iterfind(".//{*}rect")
    assert int(theirs.get("width")) == 5 * int(ours.get("width"))
