"""One JSON object a line. An exception's text may quote a document or a secret, so only its type and place are kept."""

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
# Our own messages say "run ID", and the queue's show a job's arguments.
_RUN = re.compile(r"\brun(?: |_id=')([0-9a-f]{8}-[0-9a-f-]{27})", re.IGNORECASE)
# The web server quotes what it cannot parse, and the query of a request that it fails on.
_FROM_REQUEST = re.compile(r"""(: b?['"]|\?).*""", re.DOTALL)


def logging_settings(level: str) -> dict[str, Any]:
    if level.lower() not in _LEVELS:
        raise ImproperlyConfigured(f"LINELOOP_LOG_LEVEL is one of {', '.join(_LEVELS)}.")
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
            # A refused request is the client's news, not the operator's.
            "django.request": {"level": "ERROR"},
            "django.security.DisallowedHost": {"level": "CRITICAL"},
            # It warns of every HEAD request, whose body Django leaves to it to drop.
            "gunicorn.http.wsgi": {"level": "ERROR"},
            "psycopg.pool": {"level": "ERROR"},
        },
    }


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = _message(record)
        if record.name.startswith("gunicorn") and "request" in message:
            message = _FROM_REQUEST.sub("", message)
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": message,
        }
        if run := _RUN.search(message):
            line["run"] = run[1]
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = _name(error)
            line["traceback"] = [
                f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)
            ]
        return json.dumps(line)


def _message(record: logging.LogRecord) -> str:
    if isinstance(record.args, tuple):
        record = copy(record)
        record.args = tuple(_name(each) if isinstance(each, BaseException) else each for each in record.args or ())
    return record.getMessage()


def _name(error: BaseException) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, psycopg.OperationalError):
        # Why the database is away. What it says about rows comes on later lines.
        return f"{type(cause).__name__}: {str(cause).partition(chr(10))[0]}"
    return " from ".join(dict.fromkeys(type(each).__name__ for each in (error, cause)))
