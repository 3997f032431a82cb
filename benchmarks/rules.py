"""How long a decision takes among 1,000 rules, beside cel-python's own two evaluators.

Shell parsing is left out: each call's commands, paths and hosts are worked out beforehand. Each
call is new to the rulebook and is judged once.
"""

import argparse
import contextlib
import logging
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar
from unittest import mock

import celpy
import celpy.c7nlib

from benchmarks.workspace import random_call, random_rules
from perdure_contracts.calls import Call
from perdure_contracts.rules import Rule
from perdure_gate.facts import facts_of
from perdure_gate.rules import Rulebook, variables
from perdure_gate.rules.conditions import compile_condition
from perdure_gate.rules.index import Index

Answer = TypeVar("Answer")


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
    work: Callable[[Call], Answer], calls: Sequence[Call], clock: Callable[[], int]
) -> tuple[list[float], list[Answer]]:
    times, answers = [], []
    for call in calls:
        began = clock()
        answer = work(call)
        times.append((clock() - began) / 1000)
        answers.append(answer)
    return times, answers


def show(name: str, times: list[float], ours: list[float]) -> None:
    median = statistics.median(times)
    p99 = f"{statistics.quantiles(times, n=100)[98]:>12,.0f}" if len(times) >= 500 else f"{'':>12}"
    ratio = median / statistics.median(ours)
    print(f"{name:<30}{len(times):>8,}{median:>12,.0f}{p99}{ratio:>10,.1f}", flush=True)


def compare(
    rules: Sequence[Rule], calls: Sequence[Call], clock: Callable[[], int], few: int
) -> None:
    began = clock()
    book = Rulebook(rules)
    print(f"{len(rules):,} rules, compiled in {(clock() - began) / 1e9:.1f} s.", end=" ")
    index = Index(compile_condition(rule.when, rule.stage).needs for rule in rules)
    met = statistics.median(len(index.candidates(variables.CallScope(call))) for call in calls)
    print(f"The index leaves {met:.0f} of them to be evaluated on the median call.")
    ours, verdicts = timed(book.judge, calls, clock)
    actions = Counter(verdict.action for verdict in verdicts)
    print("Verdicts:", ", ".join(f"{count:,} {action}" for action, count in actions.most_common()))
    print(f"\n{'':<30}{'calls':>8}{'median µs':>12}{'p99 µs':>12}{'ratio':>10}")
    show("perdure", ours, ours)

    def every_rule(*_: object) -> range:
        return range(len(rules))

    with mock.patch.object(Index, "candidates", every_rule):
        show("perdure without its index", timed(book.judge, calls[:1000], clock)[0], ours)
    for runner in (celpy.CompiledRunner, celpy.InterpretedRunner) if few else ():
        times, answers = timed(cel_python(rules, runner), calls[:few], clock)
        pairs = zip(answers, verdicts, strict=False)
        unlike = sum(len(theirs ^ set(verdict.rules)) for theirs, verdict in pairs)
        show(f"cel-python {runner.__name__}", times, ours)
        print(f"  {unlike} of its {few * len(rules):,} answers differ from perdure's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=int, default=1000)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--slow-calls", type=int, default=15, help="For cel-python's evaluators.")
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    options = parser.parse_args()
    logging.disable()  # cel-python logs each of its failures.
    chance = random.Random(0)
    rules = random_rules(chance, options.rules)
    calls = [random_call(chance) for _ in range(options.calls)]
    facts = {id(call): facts_of(call) for call in calls}
    clock = time.thread_time_ns if options.cpu_time else time.perf_counter_ns
    with mock.patch.object(variables, "facts_of", lambda call: facts[id(call)]):
        compare(rules, calls, clock, options.slow_calls)


if __name__ == "__main__":
    main()
