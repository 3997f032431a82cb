"""How a test fails. They are not `PerdureError`s, so that no scenario catches one by accident."""


class Hang(AssertionError):
    """The test waits for something that will never happen."""


class Diverged(AssertionError):
    """An agent could not be rebuilt from its log. In a cluster it would have stopped."""


class NotCrashProof(AssertionError):
    """A crash changed what a scenario came to."""
