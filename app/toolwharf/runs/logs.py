"""The service's log: text for a terminal, or one JSON object a line."""

import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Literal

from toolwharf.core.jsontext import dumps
from toolwharf.core.redaction import redact

LogFormat = Literal["text", "json"]

current_run_id: ContextVar[str | None] = ContextVar("current_run_id", default=None)


def configure_logging(log_format: LogFormat, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines() if log_format == "json" else _Text())
    # No line shows these, and each costs a system call for every record.
    logging.logProcesses = logging.logMultiprocessing = logging.logThreads = False
    # Libraries log URLs and bodies below WARNING, and those can hold credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("toolwharf").setLevel(level.upper())


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {}) | {"run": current_run_id.get()}
        pairs = "".join(f" {name}={dumps(value)}" for name, value in fields.items() if value)
        moment = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{moment} {record.levelname:<7} {redact(super().format(record))}{pairs}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(super().format(record)),
            "run_id": current_run_id.get(),
        }
        return dumps(line | getattr(record, "fields", {}))
