"""How long a decision takes among 1,000 rules, beside cel-python's own two evaluators.

Shell parsing is left out: each call's commands, paths and hosts are worked out beforehand. Each
call is new to the rulebook and is judged once. All times are CPU time.
"""

import contextlib
import gc
import logging
import random
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import TypeVar
from unittest import mock

import celpy
import celpy.c7nlib

from benchmarks.figures import TENFOLD, Figure, at_most, figure, growth, percentile, scaled
from benchmarks.workspace import random_call, random_rules
from perdure_contracts.calls import Call
from perdure_contracts.rules import Rule
from perdure_gate.facts import facts_of
from perdure_gate.rules import Rulebook, variables
from perdure_gate.rules.index import Index

Answer = TypeVar("Answer")

_EVALUATORS = {
    "cel-python, compiled": celpy.CompiledRunner,
    "cel-python's interpreter": celpy.InterpretedRunner,
}


def cel_python(rules: Sequence[Rule], runner: type[celpy.Runner]) -> Callable[[Call], set[str]]:
    """The ids of the rules that are true. It is spared the making of a verdict."""
    celpy.CELParser.CEL_PARSER = None  # The one parser makes trees for one kind of runner.
    environment = celpy.Environment(runner_class=runner)
    functions = {"lowerAscii": celpy.c7nlib.normalize}  # Its own nearest, which also trims.
    programs = {r.id: environment.program(environment.compile(r.when), functions) for r in rules}

    def true_rules(call: Call) -> set[str]:
        plain = call.model_dump(mode="json") | variables.facts_of(call)._asdict()
        values = {name: celpy.json_to_cel(value) for name, value in plain.items()}
        true = set()
        for name, program in programs.items():
            with contextlib.suppress(celpy.CELEvalError):  # CompiledRunner can fail on has().
                if program.evaluate(values):
                    true.add(name)
        return true

    return true_rules


def timed(
    work: Callable[[Call], Answer], calls: Sequence[Call]
) -> tuple[list[float], list[Answer]]:
    times, answers = [], []
    for call in calls:
        began = time.thread_time_ns()
        answer = work(call)
        times.append((time.thread_time_ns() - began) / 1000)
        answers.append(answer)
    return times, answers


def compare(rules: Sequence[Rule], calls: Sequence[Call], few: int) -> Iterator[Figure]:
    began = time.thread_time()
    book = Rulebook(rules)
    compiling = time.thread_time() - began
    ours, verdicts = timed(book.judge, calls)

    def every_rule(*_: object) -> range:
        return range(len(rules))

    with mock.patch.object(Index, "candidates", every_rule):
        beside = {"Without its index": timed(book.judge, calls[: len(calls) // 20])[0]}
    for name, runner in _EVALUATORS.items():
        beside[name], answers = timed(cel_python(rules, runner), calls[:few])
    assert answers == [set(verdict.rules) for verdict in verdicts[:few]], "The interpreter differs."
    name = f"A decision among {len(rules):,} rules"
    yield figure(f"{name}, p50", ours, "µs", at_most(100), beside)
    yield figure(f"{name}, p99", percentile(ours, 99), "µs", at_most(1000))
    yield figure("Compiling those rules", compiling, "s")


def _cost(rules: Sequence[Rule], calls: Sequence[Call]) -> tuple[float, int]:
    """The time of a decision, and the bytes that the compiled rules hold."""
    tracemalloc.start()
    book = Rulebook(rules)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return statistics.median(timed(book.judge, calls)[0]), held


def prepare() -> dict[str, str]:
    return {"cel-python": version("cel-python")}


def figures(scale: float) -> Iterator[Figure]:
    logging.disable()  # cel-python logs each of its failures.
    chance, count = random.Random(0), scaled(1000, scale, TENFOLD)
    rules, others = random_rules(chance, count), random_rules(chance, count)
    fewer = random_rules(chance, count // TENFOLD)
    calls = [random_call(chance) for _ in range(scaled(10_000, scale, 100))]
    facts = {id(call): facts_of(call) for call in calls}
    with mock.patch.object(variables, "facts_of", lambda call: facts[id(call)]):
        yield from compare(rules, calls, scaled(5, scale))
        once, tenfold = (_cost(each, calls[:2000]) for each in (fewer, others))
    yield growth(f"Time for a decision among {len(fewer):,} rules", once[0], tenfold[0])
    yield growth(f"Memory of {len(fewer):,} compiled rules", once[1], tenfold[1])
