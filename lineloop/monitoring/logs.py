"""Logging as one JSON object per line.

An exception's text may quote a document or a secret, so only its type and its traceback are logged.
"""

import json
import logging
import re
import traceback
from copy import copy
from datetime import UTC, datetime
from typing import Any

import psycopg
from django.core.exceptions import ImproperlyConfigured

_LEVELS = ("info", "warning", "error")
# Finds a run's id. Lineloop's messages say "run ID", and procrastinate's show a job's arguments.
_RUN_ID = re.compile(r"\brun(?: |_id=')([0-9a-f]{8}-[0-9a-f-]{27})", re.IGNORECASE)


def logging_settings(level: str) -> dict[str, Any]:
    """Build Django's LOGGING setting for this value of LINELOOP_LOG_LEVEL."""
    if level.lower() not in _LEVELS:
        raise ImproperlyConfigured(f"LINELOOP_LOG_LEVEL must be one of {', '.join(_LEVELS)}.")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JSONFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        # Libraries stay at warnings: below that, the HTTP client logs URLs with their secrets.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level.lower() == "error" else "WARNING"},
        "loggers": {
            **{app: {"level": level.upper()} for app in ("lineloop", "ingest", "loops", "stores", "common")},
            "django": {"level": "WARNING"},
            # A 4xx response concerns the client, not the operator.
            "django.request": {"level": "ERROR"},
            "django.security.DisallowedHost": {"level": "CRITICAL"},
            # It would warn whenever a request waits for a thread.
            "waitress.queue": {"level": "ERROR"},
            "psycopg.pool": {"level": "ERROR"},
        },
    }


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = _safe_message(record)
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": message,
        }
        if run := _RUN_ID.search(message):
            line["run"] = run[1]
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = _describe_error(error)
            line["traceback"] = [
                f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line)


def _safe_message(record: logging.LogRecord) -> str:
    """Format the record's message, with each exception among its arguments replaced by a safe description."""
    if isinstance(record.args, tuple):
        record = copy(record)
        record.args = tuple(
            _describe_error(each) if isinstance(each, BaseException) else each for each in record.args or ()
        )
    return record.getMessage()


def _describe_error(error: BaseException) -> str:
    """Describe an exception by its type and its cause's type, without text that might quote data."""
    cause = error.__cause__ or error
    if isinstance(cause, psycopg.OperationalError):
        # The first line says why the database is unavailable. Only later lines can quote rows.
        return f"{type(cause).__name__}: {str(cause).partition(chr(10))[0]}"
    return " from ".join(dict.fromkeys(type(each).__name__ for each in (error, cause)))
