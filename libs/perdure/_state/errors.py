"""How taking a snapshot, or reading one, fails."""

from perdure.errors import PerdureError


class CannotHold(PerdureError):
    """An attribute holds something that would not come back as it is."""


class Unreadable(PerdureError):
    """The snapshot is damaged, or does not fit today's code."""


class Unfit(Exception):
    """One object cannot be held. The text follows its path, as in "self.a is ..."."""
