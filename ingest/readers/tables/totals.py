"""Removes the rows among the line items that are totals, or the header again."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from common.values.arithmetic import NUMBER_TYPES
from ingest.readers.reading import Notes, UnreadableTable, listed
from ingest.readers.tables.grid import Row, is_figure
from loops.expressions.amounts import read_amount
from loops.expressions.locales import Unreadable

_PART = r"(?:grand|sub|sous|net|gross|invoice|order)[- ]?|gesamt|zwischen|end|netto|brutto|rechnungs"
_TOTAL = (
    rf"(?:(?P<part>{_PART})?(?:totals?|totales?|totali|totaux|totaal|totalt|sum|summe|summa|suma|somme)"
    r"|(?:gesamt|rechnungs|end)betrag|gesamt(?:ergebnis|preis|wert)?|insgesamt|razem|celkem|i alt|yhteensä|összesen"
    r"|toplam|итого|всего|合計|合计|小計|小计|总计|(?:amount|balance) (?:due|payable)|(?:net|gross) amount"
    r"|(?:netto|brutto|zahl)betrag|zu zahlen|net à payer|(?P<carry>(?:carried|brought) forward|übertrag))"
)
_QUALIFIER = (
    r"\w{1,3}\.?|amount|price|value|payable|order|invoice|gross|netto|brutto|g[eé]n[eé]ral|[ei][xn][ck]l\.?|mwst\.?"
    r"|\(.*\)|[€$£]"
)
_LABEL = re.compile(rf"{_TOTAL}(?: (?:{_QUALIFIER})){{0,3}}", re.IGNORECASE)
# "Total hardware" may be a total, and "Total Care Shampoo" an article.
_LOOSE_LABEL = re.compile(rf"(?<![-\w]){_TOTAL}(?![-\w])", re.IGNORECASE)
# What stands between and below the totals of an invoice.
_SETTLEMENT = re.compile(
    r"(?:[0-9.,]+ ?% ?|zzgl\.? |plus )*"
    r"(?:vat|(?:sales )?tax|gst|mwst|ust|tva|iva|btw|moms|paid|(?:amount )?due|balance)\b",
    re.IGNORECASE,
)
# These stand there too, but may count as line items.
_ADJUSTMENT = re.compile(r"(?:discount|shipping|freight|delivery|rounding|rabatt|versand|fracht|remise)", re.IGNORECASE)
_MAX_LABEL_LENGTH = 60
_CENT = Decimal("0.01")


def without_totals(header: Row, body: list[Row], footer_rows: int | None, dropped: int, notes: Notes) -> list[Row]:
    """Drop the totals that add up, and refuse those that do not. "Total" is also a supplier's name.

    `dropped` rows below `body` are gone already. They count in the `footerRows` that a refusal suggests.
    """
    if footer_rows != 0 and _starts_with_total(body):
        notes.warn(f"Row {body[0].number} is the total of the rows below, and was passed over.", row=body[0].number)
        body = body[1:]
    footer = _footer_start(body)
    kept: list[Row] = []
    sums, first_total = _Sums(kept), None
    for index, row in enumerate(body):
        is_in_footer = index >= footer
        if row.repeats(header) and header.filled > 1:
            notes.warn(f"Row {row.number} repeats the header, and was passed over.", row=row.number)
        elif not kept or (footer_rows == 0 if is_in_footer else not _LOOSE_LABEL.search(_label(row))):
            kept.append(row)
        elif _may_be_total(row, kept, is_last=index == len(body) - 1) and sums.are_in(row):
            notes.warn(f"Row {row.number} is the total of the rows above, and was passed over.", row=row.number)
            first_total = first_total or (index if is_in_footer else None)
        else:
            if footer_rows != 0 and _is_doubtful(row, kept, is_in_footer, bool(first_total), sums):
                count = len(body) - (first_total or index) + dropped if is_in_footer else None
                raise _doubtful_total(row.number, row.first, count)
            if footer_rows != 0 and row.has_figures and _LABEL.fullmatch(_label(row)):
                doubt = "but is no sum and line items follow it, so it was kept"
                notes.warn(f"Row {row.number} says {listed([row.first])}, {doubt}.", row=row.number)
            kept.append(row)
    if footer_rows != 0 and kept and kept[-1] is body[-1]:
        _refuse_late_label(kept, dropped)
    return kept


def is_footer_row(row: Row) -> bool:
    """Whether it is labelled as a total, a tax, a charge or a payment, or is a remark."""
    label = _label(row)
    return row.filled == 1 or bool(_LOOSE_LABEL.search(label) or _SETTLEMENT.match(label) or _ADJUSTMENT.match(label))


def _label(row: Row) -> str:
    """Give the text of the row's first filled cell, without the marks around it."""
    return _trimmed(row.first)


def _trimmed(cell: Any) -> str:
    return cell.replace("_", " ").strip(":*=. ") if type(cell) is str and len(cell) <= _MAX_LABEL_LENGTH else ""


def _starts_with_total(body: list[Row]) -> bool:
    """Some reports put the total right below the header."""
    return len(body) > 2 and bool(_LABEL.fullmatch(_label(body[0]))) and _Sums(body[1:]).are_in(body[0])


def _refuse_late_label(body: list[Row], dropped: int) -> None:
    """Refuse a last row such as `2 items,Total,,9.00`, which says "Total" in a later cell."""
    *above, last = body
    label = next((cell for cell in last.cells if _LABEL.fullmatch(_trimmed(cell))), None)
    if label and above and last.has_figures and (last.filled < above[-1].filled or _Sums(above).are_rivalled_by(last)):
        raise _doubtful_total(last.number, label, dropped + 1)


def _footer_start(body: list[Row]) -> int:
    """Find the index from which on no row is surely a line item."""
    start = len(body)
    while start and (is_footer_row(row := body[start - 1]) or (_is_unlabelled(row) and start == len(body))):
        start -= 1
    return start


def _is_unlabelled(row: Row) -> bool:
    return row.cells[0] == "" and is_figure(row.first)


def _may_be_total(row: Row, above: list[Row], is_last: bool) -> bool:
    """Whether it is taken for a total if its figures add up."""
    if not _LOOSE_LABEL.search(label := _label(row)):
        return is_last and len(above) > 1 and _is_unlabelled(row)
    return bool(_LABEL.fullmatch(label)) or row.filled < above[-1].filled


def _is_doubtful(row: Row, above: list[Row], is_in_footer: bool, follows_total: bool, sums: "_Sums") -> bool:
    """Whether a row that is not dropped as a total looks too much like one to be a line item."""
    label = _label(row)
    if follows_total and _SETTLEMENT.match(label):
        return row.has_figures
    if not _LOOSE_LABEL.search(label):
        return False
    is_sparse, exact = row.filled < above[-1].filled, _LABEL.fullmatch(label)
    is_large = not _describes_article(row) and sums.are_rivalled_by(row)
    if not exact:
        # Such as "Hardware total" or "Total for March", with nothing but figures beside it.
        is_bare = is_large or (len(label.split()) <= 2 and not _describes_article(row))
        return is_in_footer and (((is_sparse or is_bare) and row.has_figures) or (len(above) > 1 and sums.are_in(row)))
    has_amounts = row.has_figures or above[-1].has_figures
    if is_in_footer:
        return has_amounts or is_sparse
    is_partial = bool(exact["part"] or exact["carry"])
    return row.has_figures and (is_partial or is_large or (is_sparse and not _describes_article(row)))


def _describes_article(row: Row) -> bool:
    """Beside its label a total may have a currency, but no other words."""
    words = [cell for cell in row.cells if cell != "" and not is_figure(cell)][1:]
    return any(len(str(word)) > 3 for word in words)


def _doubtful_total(number: int, label: str, footer_rows: int | None) -> UnreadableTable:
    """Build the refusal. `footer_rows` would drop the row, or is None if line items follow it."""
    remedy = f"Set `footerRows: {footer_rows}` to drop the footer" if footer_rows else "Correct or remove it"
    return UnreadableTable(
        f"Row {number} says {listed([label])}, but cannot be confirmed as the sum of the rows above."
        f" {remedy}, or set `footerRows: 0` to keep it as a line item."
    )


class _Sums:
    """Running sums by column and decimal mark: of all rows so far, and of those since the last total."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._running: dict[tuple[int, str], list[Decimal]] = {}
        self._section = 0

    def are_in(self, row: Row) -> bool:
        figures = [index for index, cell in enumerate(row.cells) if is_figure(cell)]
        if not self._rows or not figures or _describes_article(row):
            return False
        if not all(any(self._is_sum(row.cells[index], index, mark) for mark in ".,") for index in figures):
            return False
        self._section = len(self._rows)
        return True

    def are_rivalled_by(self, row: Row) -> bool:
        """Whether its last figure is over half the sum of several rows, as a line item's seldom is."""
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
        totals = (running[-1] - running[start] for start in (0, self._section))
        return stated is not None and any(abs(total - stated) <= _CENT for total in totals)


def _number(cell: Any, mark: str) -> Decimal | None:
    if type(cell) in NUMBER_TYPES:
        return Decimal(cell)
    with suppress(Unreadable):
        return read_amount(cell, mark) if isinstance(cell, str) and cell else None
    return None
