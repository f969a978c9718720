"""Tells what has happened to a cell of an export since it was written, and reads the cell if it was edited."""

from decimal import ROUND_DOWN, ROUND_HALF_UP, Context
from enum import Enum, auto
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, parse
from ingest.imports.table import cell_text
from loops.expressions.amounts import read_amount
from loops.expressions.locales import Unreadable
from loops.expressions.typed import Kind, may_be_number, read_cell
from stores.exports import MAX_CHARACTERS, readable

_SPREADSHEET_DIGITS = 15


class Change(Enum):
    NONE = auto()
    # A spreadsheet has dropped the last digits of a long number or code.
    ROUNDED = auto()
    # Text was rewritten as the same number, such as 007 as 7. A spreadsheet does that by itself, but so may a person.
    UNCLEAR = auto()
    EDITED = auto()


def change_of(cell: Any, old: Any) -> Change:
    """Compare a cell with the value that the export wrote into it."""
    shown, text = as_text(readable(old)), cell_text(cell)
    if text == cell_text(shown):
        return Change.NONE
    if isinstance(old, bool):
        # LibreOffice may save it as a number.
        return Change.NONE if text.lower() in (shown, str(int(old))) else Change.EDITED
    if text in ("TRUE", "FALSE") and text == shown.upper():
        return Change.UNCLEAR
    if not (may_be_number(text) and may_be_number(shown)):
        return Change.EDITED
    has_exponent = "E+" in text
    # A spreadsheet only drops zeros. Somebody has typed 007 for 7, or 1,000 for 1.
    if isinstance(cell, str) and len(text) > len(shown) and not has_exponent:
        return Change.EDITED
    # A spreadsheet saves numbers without thousands separators.
    exact, saved = read_amount(shown, "."), read_amount(text, "," if "," in text else ".")
    digits = len(saved.as_tuple().digits) if has_exponent else _SPREADSHEET_DIGITS
    if saved not in (exact, *(Context(digits, rounding).plus(exact) for rounding in (ROUND_HALF_UP, ROUND_DOWN))):
        return Change.EDITED
    if type(old) in NUMBER_TYPES:
        return Change.NONE if saved == exact else Change.ROUNDED
    return Change.ROUNDED if has_exponent else Change.UNCLEAR


def read_edit(cell: Any, old: Any, kind: Kind, locale: str | None, has_decimal_points: bool) -> Any:
    """Read an edited cell as a value of this kind. Raises Unreadable or BadJSON."""
    text = cell_text(cell)
    if text.endswith("…") and len(as_text(old)) > MAX_CHARACTERS:
        raise Unreadable("the cell has only the beginning of a long value. Type all of it, or undo the edit")
    if isinstance(old, list | dict):
        return parse(text.encode()).value if text else None
    if _is_rounded(cell):
        raise Unreadable(f"a spreadsheet may have rounded away the last digits of {text}. Type them all, as text")
    if (kind == "number" and type(cell) in NUMBER_TYPES) or (old is None and isinstance(cell, bool)):
        return cell
    is_ambiguous = kind == "number" and may_be_number(text) and read_amount(text, ".") != read_amount(text, ",")
    if is_ambiguous and not (locale or has_decimal_points):
        raise Unreadable(f"{text} can be read in two ways. Set `locale` to say which")
    return read_cell(text, kind, locale)


def _is_rounded(cell: Any) -> bool:
    if isinstance(cell, str):
        return "E+" in cell and may_be_number(cell)
    return type(cell) is int and abs(cell) >= 10**_SPREADSHEET_DIGITS
