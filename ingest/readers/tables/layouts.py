"""What a workbook's numbers mean under their number formats: an amount, a code, a date or a time."""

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
from ingest.readers.tables.grid import BrokenCell

# The most that a spreadsheet allows.
_MAX_CODE_LENGTH = 255
# The dates and times that Chinese, Japanese, Korean and Thai spreadsheets have built in.
_ASIAN_DATES = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])
# They prove that the letters of `#,##0.00 USD` are no seconds and days.
_DIGITS = re.compile(r"#|0\.0|(?<!\S)0(?!\S)")
_PLACES = re.compile(r"0\.(0{1,30})(?![0E])")
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')
_FRACTION = re.compile(r"\.[0-9]+")


class Layout:
    """A number format."""

    def __init__(self, code: str, epoch: datetime) -> None:
        self._epoch, self._is_duration = epoch, is_timedelta_format(code)
        self.is_date = is_date_format(code) and not _DIGITS.search(_LITERAL.sub("", code).partition(";")[0])
        self._places = len(found[1]) if "%" not in code and (found := _PLACES.search(code)) else 0
        self._code_format = CodeFormat.parse(code)

    def shown(self, stored: str) -> Any:
        """A spreadsheet shows 15 digits. The rest is what binary fractions leave behind."""
        if self.is_date:
            return _moment(float(stored), self._epoch, self._is_duration)
        number = Decimal(stored if stored.lstrip("-").isdecimal() else f"{float(stored):.15g}")
        if not number.is_finite() or abs(number.adjusted()) >= MAX_DIGITS:
            return BrokenCell(f"it is no number of up to {MAX_DIGITS} digits")
        if number != (whole := int(number)):
            # The zeros that the format shows tell the position 1.10 from 1.1.
            is_short = self._places and self._places > len(f"{number:f}".partition(".")[2])
            return Decimal(f"{number:.{self._places}f}") if is_short else number
        return self._code_format.show(whole) if self._code_format else whole


def layout_of(code: str, epoch: datetime = WINDOWS_EPOCH) -> Layout:
    return _cached_layout(code[:_MAX_CODE_LENGTH], epoch)


_cached_layout = lru_cache(maxsize=1024)(Layout)


GENERAL = layout_of("General")


def read_layouts(xml: bytes | None, epoch: datetime) -> dict[str, Layout]:
    """By the index of a cell's style."""
    styles = fromstring(xml or b"<styleSheet/>")
    formats = styles.iterfind("{*}numFmts/{*}numFmt")
    custom = {int(each.get("numFmtId", "-1")): each.get("formatCode", "") for each in formats}
    ids = [int(each.get("numFmtId", "0")) for each in styles.iterfind("{*}cellXfs/{*}xf")] or [0]
    return {str(index): layout for index, layout in enumerate(layouts_of_styles(ids, custom, epoch))}


def layouts_of_styles(format_ids: list[int], custom: dict[int, str], epoch: datetime = WINDOWS_EPOCH) -> list[Layout]:
    """Give each style's layout. Its format is one of the workbook's own, or one that spreadsheets have built in."""
    layouts = {id: layout_of(custom.get(id) or _built_in(id), epoch) for id in set(format_ids)}
    return [layouts[id] for id in format_ids]


def _built_in(id: int) -> str:
    return "yyyy-mm-dd" if id in _ASIAN_DATES else builtin_format_code(id) or "General"


def iso_moment(stored: str) -> Any:
    """Strict Open XML stores half past nine as `09:29:59.99999999999787`, which has to be rounded like any time."""
    moment = from_ISO8601(_FRACTION.sub("", stored).replace(" ", "T"))
    rest = float(found[0]) / SECS_PER_DAY if (found := _FRACTION.search(stored)) else 0
    days = to_excel(moment) + rest  # type: ignore[no-untyped-call]
    return _moment(days, WINDOWS_EPOCH, isinstance(moment, timedelta))


@lru_cache(4096)
def _moment(days: float, epoch: datetime, is_duration: bool) -> Any:
    try:
        moment = from_excel(abs(days), epoch, is_duration)
    except (OverflowError, ValueError):
        moment = None
    if isinstance(moment, timedelta):
        return moment_text(-moment if days < 0 else moment)
    if moment is None or days < 0:
        return BrokenCell(f"it is formatted as a date, but {days:.15g} is none")
    return moment_text(moment)


def moment_text(moment: date | time | timedelta) -> str:
    """Write a date or a time as ISO text, and a duration as hours, minutes and seconds."""
    if isinstance(moment, timedelta):
        hours, rest = divmod(abs(moment), timedelta(hours=1))
        return f"{'-' if moment < timedelta() else ''}{hours}{str(rest).removeprefix('0')}"
    return (moment.date() if isinstance(moment, datetime) and moment.time() == time() else moment).isoformat()
