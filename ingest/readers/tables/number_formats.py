"""Interprets a workbook's numbers according to their number formats, as amounts, codes, dates or times."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from openpyxl.styles.numbers import builtin_format_code, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import SECS_PER_DAY, WINDOWS_EPOCH, from_excel, from_ISO8601, to_excel
from openpyxl.xml.functions import fromstring

from common.values.limits import MAX_DIGITS
from ingest.readers.tables.code_formats import CodeFormat
from ingest.readers.tables.currencies import currency_in
from ingest.readers.tables.grid import BrokenCell

# The longest format string that a spreadsheet allows.
_MAX_CODE_LENGTH = 255
# The ids of the built-in date and time formats of Chinese, Japanese, Korean and Thai spreadsheets.
_ASIAN_DATES = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])
# Digit placeholders show that a format is not a date: the S and D in `#,##0.00 USD` are not seconds and days.
_DIGIT_PLACEHOLDERS = re.compile(r"#|0\.0|(?<!\S)0(?!\S)")
_DECIMAL_PLACES = re.compile(r"0\.(0{1,30})(?![0E])")
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')
_BRACKETS = re.compile(r"\[(?:\$([^-\]]*))?[^\]]*\]")
_PADDING = re.compile(r"[_*].|[#?;@]")
_FRACTION = re.compile(r"\.[0-9]+")


class NumberFormat:
    """A spreadsheet's number format, such as `0.00` or `dd.mm.yyyy`."""

    def __init__(self, code: str, epoch: datetime) -> None:
        self._epoch, self._is_duration = epoch, is_timedelta_format(code)
        self.is_date = is_date_format(code) and not _DIGIT_PLACEHOLDERS.search(_LITERAL.sub("", code).partition(";")[0])
        self._decimal_places = len(found[1]) if "%" not in code and (found := _DECIMAL_PLACES.search(code)) else 0
        self._code_format = CodeFormat.parse(code)
        # `[$€-407]` is a symbol with its language, and `_€` only leaves room for one.
        self.currency = currency_in(_BRACKETS.sub(r" \1 ", _PADDING.sub("", code)).replace("\\", "").replace('"', " "))

    def apply(self, stored: str) -> Any:
        """Convert a stored number to the value that the cell shows: a number, a code, or an ISO date or time.

        Fractions are rounded to the 15 digits that a spreadsheet shows. Further digits are floating-point noise.
        """
        if self.is_date:
            return _from_serial(float(stored), self._epoch, self._is_duration)
        number = Decimal(stored if stored.lstrip("-").isdecimal() else f"{float(stored):.15g}")
        if not number.is_finite() or abs(number.adjusted()) >= MAX_DIGITS:
            return BrokenCell(f"it is not a number of up to {MAX_DIGITS} digits")
        if number != (whole := int(number)):
            # Keep the trailing zeros that the format shows, because they distinguish item number 1.10 from 1.1.
            is_short = self._decimal_places and self._decimal_places > len(f"{number:f}".partition(".")[2])
            return Decimal(f"{number:.{self._decimal_places}f}") if is_short else number
        return self._code_format.show(whole) if self._code_format else whole


def get_number_format(code: str, epoch: datetime = WINDOWS_EPOCH) -> NumberFormat:
    """Return the cached `NumberFormat` for a format string."""
    return _cached_format(code[:_MAX_CODE_LENGTH], epoch)


_cached_format = lru_cache(maxsize=1024)(NumberFormat)


GENERAL = get_number_format("General")


def read_number_formats(xml: bytes | None, epoch: datetime) -> dict[str, NumberFormat]:
    """Read the styles part of an XLSX file, and map each style's index to its number format."""
    styles = fromstring(xml or b"<styleSheet/>")
    formats = styles.iterfind("{*}numFmts/{*}numFmt")
    custom = {int(each.get("numFmtId", "-1")): each.get("formatCode", "") for each in formats}
    ids = [int(each.get("numFmtId", "0")) for each in styles.iterfind("{*}cellXfs/{*}xf")] or [0]
    return {str(index): each_format for index, each_format in enumerate(number_formats_by_style(ids, custom, epoch))}


def number_formats_by_style(
    format_ids: list[int], custom: dict[int, str], epoch: datetime = WINDOWS_EPOCH
) -> list[NumberFormat]:
    """Return the number format for each id, which names either a custom format of the workbook or a built-in one."""
    formats = {id: get_number_format(custom.get(id) or _built_in(id), epoch) for id in set(format_ids)}
    return [formats[id] for id in format_ids]


def _built_in(id: int) -> str:
    return "yyyy-mm-dd" if id in _ASIAN_DATES else builtin_format_code(id) or "General"


def normalise_iso_time(stored: str) -> Any:
    """Normalise a date, time or duration that is stored as ISO 8601 text.

    It is rounded like any other time, because Strict Open XML stores half past nine as `09:29:59.99999999999787`.
    """
    moment = from_ISO8601(_FRACTION.sub("", stored).replace(" ", "T"))
    rest = float(found[0]) / SECS_PER_DAY if (found := _FRACTION.search(stored)) else 0
    days = to_excel(moment) + rest  # type: ignore[no-untyped-call]
    return _from_serial(days, WINDOWS_EPOCH, isinstance(moment, timedelta))


@lru_cache(4096)
def _from_serial(days: float, epoch: datetime, is_duration: bool) -> Any:
    """Convert a serial number of days to the text of a date, a time or a duration."""
    try:
        moment = from_excel(abs(days), epoch, is_duration)
    except (OverflowError, ValueError):
        moment = None
    if isinstance(moment, timedelta):
        return format_date_or_time(-moment if days < 0 else moment)
    if moment is None or days < 0:
        return BrokenCell(f"it is formatted as a date, but {days:.15g} is not a valid date")
    return format_date_or_time(moment)


def format_date_or_time(moment: date | time | timedelta) -> str:
    """Format a date or a time as ISO text, and a duration as hours, minutes and seconds."""
    if isinstance(moment, timedelta):
        hours, rest = divmod(abs(moment), timedelta(hours=1))
        return f"{'-' if moment < timedelta() else ''}{hours}{str(rest).removeprefix('0')}"
    return (moment.date() if isinstance(moment, datetime) and moment.time() == time() else moment).isoformat()
