"""The problems that the invoice check reports."""

from typing import Any, Literal, NamedTuple

from common.values.codec import as_text, shorten

Invoice = dict[str, Any]
Line = dict[str, Any]


class Problem(NamedTuple):
    """An error or a warning about an invoice."""

    severity: Literal["error", "warning"]
    # A path into the invoice, such as `lineItems.2.amount`.
    field: str | None
    message: str


def name_line(index: int, line: Line) -> str:
    """Name a line for a message, counting from 1 as on paper: `line 3 (Toner)`."""
    label = " ".join(as_text(line.get("description") or line.get("sku")).split())
    return f"line {index + 1} ({shorten(label, 40)})" if label else f"line {index + 1}"
