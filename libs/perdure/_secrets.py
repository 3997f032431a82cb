"""`perdure.secret`."""

from typing import Self

from perdure._context import ToolRun, running
from perdure.errors import Denied, PerdureError
from perdure_contracts.problems import Refusal
from perdure_contracts.secrets import HANDLE, checked_secret_name, handle_of


class Secret(str):
    """A handle: text that names a stored secret, and holds nothing of its value.

    In a header or the query of an httpx or httpx2 request, it is replaced by the value on the way
    to a host that the secret is bound to.
    """

    __slots__ = ()

    def __new__(cls, handle: str) -> Self:
        if not HANDLE.fullmatch(handle):
            raise PerdureError("This is not a secret's handle. Get one from perdure.secret(name).")
        return super().__new__(cls, handle)

    @property
    def name(self) -> str:
        return self.split("~")[1]

    def reveal(self) -> str:
        """The value, inside a tool or a middleware whose `secretKeysRevealable` lists it."""
        place = running.get()
        if not isinstance(place, ToolRun):
            raise Denied(
                f'The secret "{self.name}" can be revealed only inside a tool or a middleware: an '
                "agent's replay would need the value kept. Put the handle itself in a request's "
                "header, or use a tool with `secretKeysRevealable` in perdure.yaml."
            )
        if self.name not in place.secrets.values:
            reason = place.secrets.withheld.get(self.name)
            raise Denied(reason or _not_listed("reveal", self.name, "secretKeysRevealable"))
        return place.secrets.values[self.name]


def secret(name: str) -> Secret:
    """A handle on the secret that `perdure secret set NAME` stored."""
    try:
        checked_secret_name(name)
    except Refusal as refusal:
        raise PerdureError(refusal.detail) from None
    place = running.get()
    if isinstance(place, ToolRun) and name not in place.secrets.held:
        raise Denied(_not_listed("hold", name, "secretKeysReadable"))
    return Secret(handle_of(name))


def _not_listed(verb: str, name: str, key: str) -> str:
    return (
        f'This tool or middleware may not {verb} the secret "{name}".\n'
        f"To allow it, list the name under its `{key}` in perdure.yaml."
    )
