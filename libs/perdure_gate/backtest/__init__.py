"""What a draft of the rules would have changed. Recorded events go in; there is no I/O here.

replay      joins each call's events, and compares the verdicts
sessions    the labels and lockdowns that a session would have had instead
draft       judges a call of which the record lacks a part
fields      which parts those are, and which a rule reads
tally       the counts
"""

from perdure_gate.backtest.replay import Backtest

__all__ = ["Backtest"]
