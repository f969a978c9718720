from pathlib import Path

from common.exceptions import Refusal
from common.values.limits import MAX_VALUE_BYTES


def read_file(path: Path) -> bytes:
    """One byte past the limit at most, which is enough to be refused."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_VALUE_BYTES + 1)
    except OSError as error:
        raise Refusal("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None
