"""What must be true of a history. A check yields a sentence for each violation."""

from collections.abc import Callable, Iterable

from perdure_cli.chaos.history import History

Check = Callable[[History], Iterable[str]]
