"""Reads local files within the size limit."""

from pathlib import Path

from common.exceptions import Refusal
from common.values.limits import MAX_VALUE_BYTES


def read_file(path: Path) -> bytes:
    """Read a file, but at most one byte past the size limit, which is enough for the caller to refuse it."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_VALUE_BYTES + 1)
    except OSError as error:
        raise Refusal("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None
