"""Services log one JSON object a line, so that users' text cannot forge a line.

Each line is redacted, since an agent's name or an error may hold anything.
"""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from types import TracebackType

from perdure_gate.redaction import Redactor
from perdure_gate.redaction.cuts import widened


class _JsonFormatter(logging.Formatter):
    def __init__(self, service: str, redactor: Redactor) -> None:
        super().__init__()
        self.redactor = redactor
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "service": self._service,
            "logger": record.name,
            "message": self.redactor.text(record.getMessage()).value,
        }
        if record.exc_info:
            line["exception"] = self.redactor.text(self.formatException(record.exc_info)).value
        if output := getattr(record, "output", None):  # Another process's, which may be cut.
            line["output"] = widened(self.redactor.text(output).value)
        return json.dumps(line)

    def print_crash(
        self, _: type[BaseException], error: BaseException, __: TracebackType | None
    ) -> None:
        sys.stderr.write(self.redactor.text("".join(traceback.format_exception(error))).value)


def configure_logs(service: str, level: str, redactor: Redactor) -> None:
    handler, formatter = logging.StreamHandler(), _JsonFormatter(service, redactor)
    handler.setFormatter(formatter)
    logging.basicConfig(level=level, handlers=[handler], force=True)
    sys.excepthook = formatter.print_crash


def redact_logs_with(redactor: Redactor) -> None:
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, _JsonFormatter):
            handler.formatter.redactor = redactor
