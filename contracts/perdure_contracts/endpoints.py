"""A request-and-reply subject, with the types that go each way."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from perdure_contracts.base import Contract

Request = TypeVar("Request", bound=Contract)
Reply = TypeVar("Reply", bound=Contract)

PROBLEM_HEADER = "Perdure-Problem"
"""On a reply whose body is a `Problem` instead of the endpoint's reply."""
RECONNECTED = "services.reconnected"
"""An empty message from a service whose connection broke. Requests under way may have been lost."""


@dataclass(frozen=True)
class Endpoint(Generic[Request, Reply]):
    subject: str
    """With `{executor}` where a request goes to one executor in particular."""
    request: type[Request]
    reply: type[Reply]
    summary: str


class Nothing(Contract):
    pass
