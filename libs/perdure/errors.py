"""What perdure raises in users' code."""

import errno

__all__ = [
    "DefinitionError",
    "Denied",
    "InvocationFailed",
    "OutcomeUnknown",
    "PerdureError",
    "ReadOnlyViolation",
    "RequestError",
    "ToolError",
    "UnrecordedEffect",
]


class PerdureError(Exception):
    """The base of every error that perdure raises."""


class DefinitionError(PerdureError):
    """An agent, tool or middleware is written in a way that cannot run."""


class Denied(PerdureError):
    """A card, a rule, containment or a middleware refused the call, so it had no effect."""


class ToolError(PerdureError):
    """The tool raised. Only the exception's type name and message survive in the log."""

    def __init__(self, type_name: str, message: str) -> None:
        super().__init__(type_name, message)
        self.type_name = type_name
        self.message = message

    def __str__(self) -> str:
        return f"{self.type_name}: {self.message}"


class OutcomeUnknown(PerdureError):
    """The call may or may not have had its effect, and it will not be tried again."""


class UnrecordedEffect(PerdureError, PermissionError):
    """An agent tried something that its log could not replay. The message says what to write."""

    def __init__(self, message: str) -> None:
        # Also a PermissionError, because libraries that probe their host expect an OSError.
        PermissionError.__init__(self, errno.EACCES, message)

    def __str__(self) -> str:
        return str(self.strerror)


class ReadOnlyViolation(PerdureError):
    """A read-only method tried to wait, to have an effect, or to change its agent."""


class RequestError(PerdureError):
    """The client's request was refused, or could not be delivered."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class InvocationFailed(PerdureError):
    """The method raised, or the invocation was cancelled. The agent itself carries on."""

    def __init__(self, type_name: str, message: str, traceback: str = "") -> None:
        super().__init__(type_name, message, traceback)
        self.type_name = type_name
        self.message = message
        self.traceback = traceback

    def __str__(self) -> str:
        return f"{self.type_name}: {self.message}"
