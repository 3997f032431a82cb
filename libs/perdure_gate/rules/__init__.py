"""What the workspace allows now: rule files, and the verdict that their rules give on a call."""

from perdure_gate.rules.changes import diff
from perdure_gate.rules.examples import FailedExample, failed_examples
from perdure_gate.rules.reading import read_rules
from perdure_gate.rules.rulebook import Rulebook

__all__ = ["FailedExample", "Rulebook", "diff", "failed_examples", "read_rules"]
