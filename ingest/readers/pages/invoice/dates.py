"""Finds the dates of issue and of payment, and which of their numbers is the day."""

import re
from collections.abc import Iterator, Sequence

from ingest.readers.pages.invoice.fields import Fields, Found, best_ranked
from ingest.readers.pages.invoice.labelled import Labelled, find_values
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from loops.expressions.dates import order_of_locale, possible_date_orders, readings

DATE = re.compile(
    r"""
    (?<![0-9])(?<![0-9][./-])
    (?P<value>
        [0-9]{1,2}(?P<mark>[./-])\ ?[0-9]{1,2}(?P=mark)\ ?(?:[0-9]{4}|[0-9]{2}(?![0-9]))
        | [0-9]{4}(?P<iso_mark>[./-])[0-9]{1,2}(?P=iso_mark)[0-9]{1,2}
        | [0-9]{1,2}(?:st|nd|rd|th|er|\.)?[ /-]?(?:de\ |of\ )?[^\W\d]{3,12}\.?,?[ /-]?(?:del?\ )?(?:[0-9]{4}|[0-9]{2}(?![0-9:]))
        | (?<![^\W\d])[^\W\d]{3,12}\.?[ -]?[0-9]{1,2}(?:st|nd|rd|th)?(?:,\ ?|[ -])[0-9]{4}
    )
    (?![./-][0-9])
    """,
    re.VERBOSE,
)
_US_ADDRESS = re.compile(
    r"\b[A-Z]{2},? [0-9]{5}(?:-[0-9]{4})?(?:,? (?:USA?|United States))?$|\bUnited States\b|\bUSA\b"
)
# With these currencies, an invoice in English may put the month first.
_MONTH_FIRST_CURRENCIES = frozenset(["USD", "CAD", "PHP", "JPY", "CNY", "KRW", "TWD", "HUF", "ZAR", None])
_DOCUMENT_TAGS = (Tag.INVOICE, Tag.CREDIT_NOTE, Tag.RECEIPT, Tag.DOCUMENT)
_OF_SOMETHING_ELSE = (Tag.ORDER, Tag.DELIVERY, Tag.PRECEDING, Tag.PAYMENT, Tag.PAID, Tag.ASIDE, Tag.NOT_AN_INVOICE)
_PLACE_AND_DATE = re.compile(
    r"[^\W\d][^\d,:]{1,30}, *(?:den|am|le|el|a|il|lì|dnia|dne)? *|(?:Fait à|V|En) [^\d]{2,30} (?:le|dne|a) "
)


def read_dates(
    rows: Sequence[Row], table_rows: set[Row], fields: Fields, language: str | None, locale: str | None
) -> None:
    """Set `issueDate` and `dueDate`. The number and the currency must have been set."""
    # A locale adds its language's names of months to the usual ones.
    dates = [each for each in find_values(rows, DATE, set()) if readings(each.text, language)]
    orders = possible_date_orders(each.text for each in dates) - {"ymd"}
    if len(orders) != 1:
        orders = _usual_orders(rows, language, locale, fields.value("currency"))
    outside = [each for each in dates if each.row not in table_rows]
    is_only_date = len({tuple(_values(each.text, orders, language)) for each in outside}) == 1
    candidates: dict[str, list[Found]] = {"issueDate": [], "dueDate": []}
    for date in outside:
        for path, rank in _fields_named(date, fields.found.get("number"), is_only_date):
            candidates[path] += [Found(value, date.place, rank) for value in _values(date.text, orders, language)]
    for path, found in candidates.items():
        best = best_ranked(found)
        if len(best) == 2 and best[0].place.words == best[1].place.words:
            fields.leave_null(path, f"it can mean {best[0].value} or {best[1].value}; set a locale to say which")
        else:
            fields.settle(path, found, warn_if_missing=path == "issueDate")


def _values(text: str, orders: frozenset[str], language: str | None) -> list[str]:
    found = readings(text, language)
    # Nobody who puts the month first writes a date with dots.
    possible = {"dmy"} if "." in text else orders
    return sorted(
        {found[order] for order in found.keys() & possible} or {found[order] for order in found.keys() - {"ymd"}}
    )


def _usual_orders(
    rows: Sequence[Row], language: str | None, locale: str | None, currency: str | None
) -> frozenset[str]:
    """Return the orders of day and month that the document's country allows, or else the locale's."""
    if language not in ("en", None):
        return frozenset(["dmy"])
    has_us_address = any(_US_ADDRESS.search(cell.text) for row in rows for cell in row.cells)
    if has_us_address and currency in ("USD", None):
        return frozenset(["mdy"])
    if not has_us_address and currency not in _MONTH_FIRST_CURRENCIES:
        return frozenset(["dmy"])
    return frozenset([order_of_locale(locale)] if locale and order_of_locale(locale) != "ymd" else ["dmy", "mdy"])


def _fields_named(date: Labelled, number: Found | None, is_only_date: bool) -> Iterator[tuple[str, int]]:
    """Yield the field that the date's label names, if any, and how clearly it does."""
    for label in date.labels:
        if label.has(Tag.DUE) and not label.has(Tag.ASIDE, Tag.DISCOUNT):
            yield "dueDate", label.unknown_words > 0
        elif (rank := _rank_as_issue_date(date, label, number and number.value)) is not None:
            yield "issueDate", rank
        elif not label.has(Tag.DATE, *_OF_SOMETHING_ELSE) and not label.text.rstrip().endswith(":"):
            continue
        return
    # A letter's dateline, or the date on a till receipt, has no label.
    if _PLACE_AND_DATE.fullmatch(date.before) and date.end >= len(date.cell.text) - 3:
        yield "issueDate", 3
    elif not read_label(date.before).unknown_words and not re.search("[0-9]", date.before):
        if number and _is_next_to(date.cell, number.place) and date.end == len(date.cell.text):
            yield "issueDate", 4
        elif is_only_date:
            yield "issueDate", 5


def _is_next_to(date: Cell, number: Cell) -> bool:
    """Return whether a date is in the line of the invoice's number, or in the one above or below."""
    return date.page == number.page and abs(date.box.center_y - number.box.center_y) < 2.2 * number.box.height


def _rank_as_issue_date(date: Labelled, label: Label, number: str | None) -> int | None:
    if label.has(Tag.ISSUED) and not label.has(Tag.ORDER, Tag.PRECEDING) and label.unknown_words < 3:
        return 0
    # `Invoice and delivery date` is both, but `Delivery date` and `Date of the original invoice` are neither.
    if (
        label.has(*_DOCUMENT_TAGS)
        and label.has(Tag.DATE)
        and not label.has(Tag.PRECEDING, Tag.PAYMENT)
        and label.unknown_words < 2
    ):
        return 0 if label.is_understood and not label.has(*_OF_SOMETHING_ELSE) else 2
    before = date.before if re.search("[0-9]", date.before) else date.row.text.partition(date.text)[0]
    if number and number in before and read_label(before.rpartition(number)[2]).has_only(Tag.DATED, Tag.DATE):
        return 1
    if label.has_only(Tag.DATED, *_DOCUMENT_TAGS) and label.has(Tag.DATED) and label.has(*_DOCUMENT_TAGS):
        return 1
    if label.has(Tag.DATE) and label.has_only(Tag.DATE, Tag.DATED):
        # After `Order no. 17`, this is the order's date.
        is_of_other = read_label(date.before).has(*_OF_SOMETHING_ELSE)
        return None if is_of_other else 2
    return None
