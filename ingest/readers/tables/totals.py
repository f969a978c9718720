"""Removes total rows and repeated headers from among a table's line items."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from ingest.readers.reading import Notes, UnreadableTable, quote_list
from ingest.readers.tables.grid import Row, is_figure
from loops.expressions.amounts import read_amount
from loops.expressions.locales import Unreadable

_PREFIX = r"(?:grand|sub|sous|net|gross|invoice|order)[- ]?|gesamt|zwischen|end|netto|brutto|rechnungs"
_TOTAL = (
    rf"(?:(?P<part>{_PREFIX})?(?:totals?|totales?|totali|totaux|totaal|totalt|sum|summe|summa|suma|somme)"
    r"|(?:gesamt|rechnungs|end)betrag|gesamt(?:ergebnis|preis|wert)?|insgesamt|razem|celkem|i alt|yhteensä|összesen"
    r"|toplam|итого|всего|合計|合计|小計|小计|总计|(?:amount|balance) (?:due|payable)|(?:net|gross) amount"
    r"|(?:netto|brutto|zahl)betrag|zu zahlen|net à payer|(?P<carry>(?:carried|brought) forward|übertrag))"
)
_QUALIFIER = (
    r"\w{1,3}\.?|amount|price|value|payable|order|invoice|gross|netto|brutto|g[eé]n[eé]ral|[ei][xn][ck]l\.?|mwst\.?"
    r"|\(.*\)|[€$£]"
)
_EXACT_LABEL = re.compile(rf"{_TOTAL}(?: (?:{_QUALIFIER})){{0,3}}", re.IGNORECASE)
# Matches the word anywhere in a label. "Total hardware" may be a total, but "Total Care Shampoo" is a product.
_LOOSE_LABEL = re.compile(rf"(?<![-\w]){_TOTAL}(?![-\w])", re.IGNORECASE)
# Labels of tax and payment rows, which appear between and below the totals of an invoice.
_TAX_OR_PAYMENT = re.compile(
    r"(?:[0-9.,]+ ?% ?|zzgl\.? |plus )*"
    r"(?:vat|(?:sales )?tax|gst|mwst|ust|tva|iva|btw|moms|paid|(?:amount )?due|balance)\b",
    re.IGNORECASE,
)
# Labels that also appear among the totals, but may count as line items.
_ADJUSTMENT = re.compile(r"(?:discount|shipping|freight|delivery|rounding|rabatt|versand|fracht|remise)", re.IGNORECASE)
_MAX_LABEL_LENGTH = 60
_CENT = Decimal("0.01")


def without_totals(header: Row, body: list[Row], footer_rows: int | None, dropped: int, notes: Notes) -> list[Row]:
    """Drop the total rows that add up, and refuse those that do not.

    The label alone is not enough, because "Total" is also a supplier's name. `dropped` is the number of rows already
    removed below `body`, which the `footerRows` value suggested in an error has to include.
    """
    if footer_rows != 0 and _starts_with_total(body):
        notes.warn(f"Row {body[0].number} is the total of the rows below, and was skipped.", row=body[0].number)
        body = body[1:]
    footer = _footer_start(body)
    kept: list[Row] = []
    sums, first_total = _RunningSums(kept), None
    for index, row in enumerate(body):
        is_in_footer = index >= footer
        if row.repeats(header) and header.filled_count > 1:
            notes.warn(f"Row {row.number} repeats the header, and was skipped.", row=row.number)
        elif not kept or (footer_rows == 0 if is_in_footer else not _LOOSE_LABEL.search(_label(row))):
            kept.append(row)
        elif _may_be_total(row, kept, is_last=index == len(body) - 1) and sums.confirm_total(row):
            notes.warn(f"Row {row.number} is the total of the rows above, and was skipped.", row=row.number)
            first_total = first_total or (index if is_in_footer else None)
        else:
            if footer_rows != 0 and _is_suspected_total(row, kept, is_in_footer, bool(first_total), sums):
                count = len(body) - (first_total or index) + dropped if is_in_footer else None
                raise _unconfirmed_total_error(row.number, row.first_value, count)
            if footer_rows != 0 and row.has_figures and _EXACT_LABEL.fullmatch(_label(row)):
                reason = "but is not a sum and line items follow it, so it was kept"
                notes.warn(f"Row {row.number} says {quote_list([row.first_value])}, {reason}.", row=row.number)
            kept.append(row)
    if footer_rows != 0 and kept and kept[-1] is body[-1]:
        _refuse_total_in_later_cell(kept, dropped)
    return kept


def is_footer_row(row: Row) -> bool:
    """Return whether the row is labelled as a total, a tax, a charge or a payment, or is a one-cell remark."""
    label = _label(row)
    return row.filled_count == 1 or bool(
        _LOOSE_LABEL.search(label) or _TAX_OR_PAYMENT.match(label) or _ADJUSTMENT.match(label)
    )


def _label(row: Row) -> str:
    """Return the text of the row's first non-empty cell, without the punctuation around it."""
    return _trimmed(row.first_value)


def _trimmed(cell: Any) -> str:
    return cell.replace("_", " ").strip(":*=. ") if type(cell) is str and len(cell) <= _MAX_LABEL_LENGTH else ""


def _starts_with_total(body: list[Row]) -> bool:
    """Return whether the first row is the total of the others. Some reports put it right below the header."""
    return (
        len(body) > 2
        and bool(_EXACT_LABEL.fullmatch(_label(body[0])))
        and _RunningSums(body[1:]).confirm_total(body[0])
    )


def _refuse_total_in_later_cell(body: list[Row], dropped: int) -> None:
    """Refuse a last row such as `2 items,Total,,9.00`, which says "Total" in a later cell."""
    *above, last = body
    label = next((cell for cell in last.cells if _EXACT_LABEL.fullmatch(_trimmed(cell))), None)
    if (
        label
        and above
        and last.has_figures
        and (last.filled_count < above[-1].filled_count or _RunningSums(above).is_as_large_as_total(last))
    ):
        raise _unconfirmed_total_error(last.number, label, dropped + 1)


def _footer_start(body: list[Row]) -> int:
    """Return the index at which the footer may start: from there on, no row is clearly a line item."""
    start = len(body)
    while start and (is_footer_row(row := body[start - 1]) or (_is_unlabelled(row) and start == len(body))):
        start -= 1
    return start


def _is_unlabelled(row: Row) -> bool:
    return row.cells[0] == "" and is_figure(row.first_value)


def _may_be_total(row: Row, above: list[Row], is_last: bool) -> bool:
    """Return whether the row should be treated as a total, provided that its numbers add up."""
    if not _LOOSE_LABEL.search(label := _label(row)):
        return is_last and len(above) > 1 and _is_unlabelled(row)
    return bool(_EXACT_LABEL.fullmatch(label)) or row.filled_count < above[-1].filled_count


def _is_suspected_total(
    row: Row, above: list[Row], is_in_footer: bool, follows_total: bool, sums: "_RunningSums"
) -> bool:
    """Return whether a row that was not dropped as a total looks too much like one to keep as a line item."""
    label = _label(row)
    if follows_total and _TAX_OR_PAYMENT.match(label):
        return row.has_figures
    if not _LOOSE_LABEL.search(label):
        return False
    is_sparse, exact = row.filled_count < above[-1].filled_count, _EXACT_LABEL.fullmatch(label)
    is_large = not _has_description(row) and sums.is_as_large_as_total(row)
    if not exact:
        # A label such as "Hardware total" or "Total for March", with only numbers next to it.
        is_bare = is_large or (len(label.split()) <= 2 and not _has_description(row))
        return is_in_footer and (
            ((is_sparse or is_bare) and row.has_figures) or (len(above) > 1 and sums.confirm_total(row))
        )
    has_amounts = row.has_figures or above[-1].has_figures
    if is_in_footer:
        return has_amounts or is_sparse
    is_partial = bool(exact["part"] or exact["carry"])
    return row.has_figures and (is_partial or is_large or (is_sparse and not _has_description(row)))


def _has_description(row: Row) -> bool:
    """Return whether the row has words besides its label. A total may have a currency code, but nothing longer."""
    words = [cell for cell in row.cells if cell != "" and not is_figure(cell)][1:]
    return any(len(str(word)) > 3 for word in words)


def _unconfirmed_total_error(number: int, label: str, footer_rows: int | None) -> UnreadableTable:
    """Build the error for an unconfirmed total.

    `footer_rows` is the setting that would drop the row, or None if line items follow it.
    """
    remedy = f"Set `footerRows: {footer_rows}` to drop the footer" if footer_rows else "Correct or remove it"
    return UnreadableTable(
        f"Row {number} says {quote_list([label])}, but cannot be confirmed as the sum of the rows above."
        f" {remedy}, or set `footerRows: 0` to keep it as a line item."
    )


class _RunningSums:
    """Running sums of the rows, for each column and each possible decimal mark.

    It keeps a reference to `rows`, so rows that the caller appends later are included.
    """

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._running: dict[tuple[int, str], list[Decimal]] = {}
        self._section_start = 0

    def confirm_total(self, row: Row) -> bool:
        """Return whether each number in the row is the sum of all rows, or of the rows since the last total.

        If so, the row is recorded as the last total, and a new section starts.
        """
        figures = [index for index, cell in enumerate(row.cells) if is_figure(cell)]
        if not self._rows or not figures or _has_description(row):
            return False
        if not all(any(self._is_sum(row.cells[index], index, mark) for mark in ".,") for index in figures):
            return False
        self._section_start = len(self._rows)
        return True

    def is_as_large_as_total(self, row: Row) -> bool:
        """Return whether the row's last number is over half the sum of several rows, which is rare for a line item."""
        figures = [index for index, cell in enumerate(row.cells) if is_figure(cell)]
        return len(self._rows) > 1 and any(
            0 < abs(self._sums_of(index, mark)[-1]) / 2 < abs(_number(row.cells[index], mark) or Decimal(0))
            for index in figures[-1:]
            for mark in ".,"
        )

    def _sums_of(self, index: int, mark: str) -> list[Decimal]:
        running = self._running.setdefault((index, mark), [Decimal(0)])
        for row in self._rows[len(running) - 1 :]:
            running.append(running[-1] + ((index < len(row.cells) and _number(row.cells[index], mark)) or 0))
        return running

    def _is_sum(self, cell: Any, index: int, mark: str) -> bool:
        running, stated = self._sums_of(index, mark), _number(cell, mark)
        totals = (running[-1] - running[start] for start in (0, self._section_start))
        return stated is not None and any(abs(total - stated) <= _CENT for total in totals)


def _number(cell: Any, mark: str) -> Decimal | None:
    if type(cell) in NUMBER_TYPES:
        return Decimal(cell)
    with suppress(Unreadable):
        return read_amount(cell, mark) if isinstance(cell, str) and cell else None
    return None
