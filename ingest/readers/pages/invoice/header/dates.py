"""Finds the dates of issue and of payment, and which of their numbers is the day."""

import re

from ingest.readers.pages.invoice.header.fields import Fields, Found, best_ranked
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.vocabulary import Label, Tag, language_of, read_label
from loops.expressions.dates import order_of_locale, possible_date_orders, readings

_YEAR = "(?:[0-9]{4}|[0-9]{2}(?![0-9:]))"
_MONTH = r"[^\W\d]{3,12}\.?"
DATE = re.compile(
    rf"""
    (?<![0-9])(?<![0-9][./-])
    (?P<value>
        [0-9]{{1,2}}(?P<mark>[./-])\ ?[0-9]{{1,2}}(?P=mark)\ ?{_YEAR}
        | [0-9]{{4}}(?P<iso_mark>[./-])[0-9]{{1,2}}(?P=iso_mark)[0-9]{{1,2}}
        | [0-9]{{1,2}}(?:st|nd|rd|th|er|\.)?[ /-]?(?:de\ |of\ )?{_MONTH},?[ /-]?(?:del?\ )?{_YEAR}
        | (?<![^\W\d]){_MONTH}[ -]?[0-9]{{1,2}}(?:st|nd|rd|th)?(?:\ ?,\ ?|[ -])[0-9]{{4}}
    )
    (?![./-][0-9])
    """,
    re.VERBOSE,
)
_US_ADDRESS = re.compile(r"\b[A-Z]{2},? [0-9]{5}(?:-[0-9]{4})?(?:,? US)?$|\bUnited States\b|\bUSA\b")
# With these currencies, an invoice in English may put the month first.
_MONTH_FIRST_CURRENCIES = frozenset(["USD", "CAD", "PHP", "JPY", "CNY", "KRW", "TWD", "HUF", "ZAR", None])
_DOCUMENT_TAGS = (Tag.INVOICE, Tag.CREDIT_NOTE, Tag.RECEIPT, Tag.DOCUMENT)
_OF_SOMETHING_ELSE = (Tag.ORDER, Tag.DELIVERY, Tag.PRECEDING, Tag.PAYMENT, Tag.PAID, Tag.ASIDE, Tag.NOT_AN_INVOICE)
# What a letter has before its date, such as `Berlin, den`.
_PLACE = re.compile(
    r"[^\W\d][^\d,:]{1,30}, *(?:den|am|le|el|a|il|lì|dnia|dne)? *|(?:Fait à|V|En) \D{2,30} (?:le|dne|a) "
)
# The ranks of a date of issue, from the clearest on.
_INVOICE_DATE, _DOCUMENT_DATE, _AFTER_NUMBER, _DATE_BY_NUMBER, _DATE, _DATELINE, _BY_NUMBER, _ONLY_DATE = range(8)


def read_dates(sections: Sections, kind: Tag, fields: Fields, locale: str | None) -> None:
    """Set `issueDate` and `dueDate`. The number and the currency must have been set."""
    dates = [each for each in sections.find(DATE, with_items=True) if readings(each.text)]
    orders = possible_date_orders(each.text for each in dates) - {"ymd"}
    if len(orders) != 1:
        orders = _usual_orders(sections, locale, fields.value("currency"))
    values = {each: _values(each.text, orders) for each in dates if each.row not in sections.item_rows}
    is_only_date = len(set(map(tuple, values.values()))) == 1
    candidates: dict[str, list[Found]] = {"issueDate": [], "dueDate": []}
    for date, meanings in values.items():
        is_of_invoice = any(label.has(Tag.INVOICE) and not label.has(Tag.CREDIT_NOTE) for label in date.labels[:1])
        if kind is Tag.CREDIT_NOTE and is_of_invoice and _is_next_to(date, fields.found.get("precedingInvoice")):
            continue  # The date of the invoice that is credited.
        if named := _field_of(date, fields.found.get("number"), is_only_date):
            candidates[named[0]] += [Found(each, date.place, named[1]) for each in meanings]
    for path, found in candidates.items():
        best = best_ranked(found)
        if len(best) == 2 and best[0].place.words == best[1].place.words:
            fields.leave_null(path, f"it can mean {best[0].value} or {best[1].value}; set a locale to say which")
        else:
            fields.settle(path, found, warn_if_missing=path == "issueDate")


def _values(text: str, orders: frozenset[str]) -> list[str]:
    """Return the ISO dates that the text can mean."""
    found = readings(text)
    # Nobody who puts the month first writes a date with dots.
    possible = found.keys() & ({"dmy"} if "." in text else orders)
    return sorted({found[order] for order in possible or found.keys() - {"ymd"}})


def _usual_orders(sections: Sections, locale: str | None, currency: str | None) -> frozenset[str]:
    """Return the orders of day and month that the document's country allows, or else the locale's."""
    language = language_of(row.text for row in sections.rows[:300])
    has_us_address = any(_US_ADDRESS.search(cell.text) for _, cell in sections.cells())
    if language not in ("en", None) or not (has_us_address or currency in _MONTH_FIRST_CURRENCIES):
        return frozenset(["dmy"])
    if has_us_address and currency in ("USD", None):
        return frozenset(["mdy"])
    return frozenset([order_of_locale(locale)] if locale and order_of_locale(locale) != "ymd" else ["dmy", "mdy"])


def _field_of(date: Labelled, number: Found | None, is_only_date: bool) -> tuple[str, int] | None:
    """Return the field that the date's label or its place names, if any, and its rank."""
    for label in date.labels:
        if label.has(Tag.DUE) and not label.has(Tag.ASIDE, Tag.DISCOUNT):
            # In a table of terms of payment, the first date is that of the discount.
            is_early = (
                not date.before
                and read_label(date.rows[date.row.index - 1].text).has(Tag.ASIDE)
                and not date.label_on_left
            )
            return None if is_early else ("dueDate", label.unknown_words)
        if (rank := _rank_as_issue_date(date, label, number)) is not None:
            return "issueDate", rank
        if label.has(Tag.DATE, *_OF_SOMETHING_ELSE) or label.text.rstrip().endswith(":"):
            return None
    # A letter's dateline has no label, and neither has the date on a till receipt.
    if _PLACE.fullmatch(date.before) and len(date.after) <= 3:
        return "issueDate", _DATELINE
    if read_label(date.before).unknown_words or re.search("[0-9]", date.before):
        return None
    if not date.after and _is_next_to(date, number):
        return "issueDate", _BY_NUMBER
    return ("issueDate", _ONLY_DATE) if is_only_date else None


def _rank_as_issue_date(date: Labelled, label: Label, number: Found | None) -> int | None:
    if label.has(Tag.PRECEDING):
        return None
    is_issued = label.has(Tag.ISSUED) and not label.has(Tag.ORDER)
    # `Invoice and delivery date` is both, but `Invoice payment date` is not the date of issue.
    says_date = label.has(Tag.DATE) or (label.has_only(Tag.DATED, *_DOCUMENT_TAGS) and label.has(Tag.DATED))
    is_of_document = label.has(*_DOCUMENT_TAGS) and says_date and not label.has(Tag.PAYMENT, Tag.ORDER)
    if (is_issued or is_of_document) and label.unknown_words < 2:
        is_vague = not is_issued and not label.has(Tag.INVOICE, Tag.CREDIT_NOTE, Tag.RECEIPT)
        if not label.is_understood or label.has(*_OF_SOMETHING_ELSE):
            return _DATE
        return _DOCUMENT_DATE if is_vague else _INVOICE_DATE
    before = date.before if re.search("[0-9]", date.before) else date.row.text.partition(date.text)[0]
    if (
        number
        and number.value in before
        and read_label(before.rpartition(number.value)[2]).has_only(Tag.DATED, Tag.DATE)
    ):
        return _AFTER_NUMBER
    # After `Order no. 17`, a bare `Date` is the order's.
    if (
        label.has(Tag.DATE)
        and label.has_only(Tag.DATE, Tag.DATED)
        and not read_label(date.before).has(*_OF_SOMETHING_ELSE)
    ):
        return _DATE_BY_NUMBER if _is_next_to(date, number) else _DATE
    return None


def _is_next_to(date: Labelled, number: Found | None) -> bool:
    """Return whether a date is in the line of the invoice's number, or in the one above or below."""
    if not number or number.place.page != date.row.page:
        return False
    return abs(date.cell.box.center_y - number.place.box.center_y) < 2.2 * number.place.box.height
