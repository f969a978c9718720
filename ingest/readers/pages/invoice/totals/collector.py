"""Goes through the rows outside the items, and reads each amount by the label beside it or the heading above it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import ADJUSTMENT_ROLES, SUM_ROLES, Role, role_in_totals
from ingest.readers.pages.invoice.table.headings import Column, Heading
from ingest.readers.pages.invoice.table.lines import MAX_TAX_RATE
from ingest.readers.pages.invoice.table.rows import Item, TableRow
from ingest.readers.pages.invoice.totals.phrases import Phrase, find_phrases
from ingest.readers.pages.invoice.totals.remarks import without_remarks
from ingest.readers.pages.invoice.totals.stated import Stated, TaxRow, Totals
from ingest.readers.pages.invoice.totals.tax_rows import (
    NOT_OF_A_RATE,
    find_rate,
    is_consistent,
    merge_tax_rows,
    read_tax_row,
)
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Cell, Row, cells_above
from ingest.readers.reading import UnreadableDocument
from loops.invoices.figures import add_up

_MAX_LABEL_WORDS = 9
# Every amount is compared with others. A long invoice has two carried sums a page.
_MAX_STATED, _MAX_TAX_ROWS = 2_000, 500


def find_totals(rows: Sequence[Row], headings: dict[int, Heading], figures: Figures, items: Sequence[Item]) -> Totals:
    item_rows = {each.row.index for item in items for each in item.rows}
    table = rows[min(item_rows, default=0) : max(item_rows, default=-1) + 1]
    heading_cells = {cell for heading in headings.values() for cell in heading.cells}
    collector = _Collector(rows, figures, items)
    for row in rows:
        if row.index not in item_rows:
            collector.add_row(row, [cell for cell in row.cells if cell not in heading_cells])
        if heading := headings.get(row.index):
            collector.table = _OpenTable(heading, heading.rows[-1], is_of_items=not heading.is_of_totals)
        elif table and row is table[-1]:
            # A row of totals may go on in the items' columns.
            collector.table = _OpenTable(items[-1].main.heading, row, is_of_items=True)
    stated = without_remarks(collector.stated, table)
    if len(stated) > _MAX_STATED or len(collector.taxes) > _MAX_TAX_ROWS:
        raise UnreadableDocument("The document has too many totals or tax rates to be one invoice.")
    is_exempt = any(read_label(cell.text).has(Tag.EXEMPT) for row in rows for cell in row.cells)
    return Totals(stated, merge_tax_rows(collector.taxes, stated), is_exempt)


@dataclass
class _OpenTable:
    """The last heading, under which the next rows may still stand."""

    heading: Heading
    last_row: Row
    is_of_items: bool


class _Collector:
    def __init__(self, rows: Sequence[Row], figures: Figures, items: Sequence[Item]) -> None:
        self.rows, self.figures = rows, figures
        self.stated: list[Stated] = []
        self.taxes: list[TaxRow] = []
        self.last_amount = items[-1].main.amount if items else None
        self.has_cents = all(item.main.amount and item.main.amount.looks_like_money for item in items)
        # A whole number that is far above the items' sum is some kind of code.
        self.too_large = 10 * add_up(abs(item.main.value) for item in items)
        self.table: _OpenTable | None = None

    @property
    def is_under_items(self) -> bool:
        return bool(self.table and self.table.is_of_items)

    def add_row(self, row: Row, cells: list[Cell]) -> None:
        if self.table and self.is_under_items and self.table.last_row.gap_to(row) < 3:
            as_item = TableRow.under(self.table.heading, row, self.figures.in_row(row))
            if as_item.is_fully_priced and as_item.amount is None:
                return  # An item whose amount is unreadable. Its price must not pass for a charge.
        for phrase in find_phrases(row, cells, self.figures, self._may_be_amount_or_rate):
            is_alone = len(phrase.numbers) == 1
            if is_alone and phrase.label.is_blank:
                phrase.text = f"{self._label_beside(row, phrase.numbers[0])} {phrase.text}"
            if (columns := self._columns(phrase)) and self._add_by_columns(phrase, columns):
                continue
            if is_alone and phrase.label.is_blank:
                phrase.text = f"{self._label_above(row, phrase.numbers[0])} {phrase.text}"
            self._add_by_label(phrase)

    def _may_be_amount_or_rate(self, figure: Figure) -> bool:
        has_unit = re.match(r"[^\W\d]{2}", figure.after) and not figure.currency and not figure.is_percent
        if figure.is_percent or figure.looks_like_money:
            return not (has_unit and figure.stands_alone and not read_label(figure.after).has(Tag.TAX))
        return not has_unit and (figure.stands_alone or (not self.has_cents and figure.before.endswith(":")))

    def _is_money(self, figure: Figure) -> bool:
        """Return whether a figure is money. One without cents is if the lines have none, or it is under them."""
        is_under_amounts = self.last_amount and self.last_amount.box.horizontal_overlap(figure.box) > 0
        return (
            figure.looks_like_money
            or not self.has_cents
            or bool(is_under_amounts and not figure.before and not figure.after and abs(figure.value) < self.too_large)
        )

    def _columns(self, phrase: Phrase) -> dict[Column, Figure]:
        """Assign the figures to the last heading, if they stand close under it and have no label of their own."""
        if not self.table or self.table.last_row.gap_to(phrase.row) > 3:
            return {}
        heading, alone = self.table.heading, [each for each in phrase.figures if each.stands_alone or each.is_percent]
        has_own_label = self.is_under_items or phrase.role is not Role.UNKNOWN
        columns = {} if has_own_label and sum(not each.is_percent for each in alone) < 2 else heading.assign(alone)
        if columns or self.is_under_items:
            self.table.last_row = phrase.row
        return columns

    def _add_by_columns(self, phrase: Phrase, columns: dict[Column, Figure]) -> bool:
        """Add a row of a summary of taxes, or totals side by side. Return False if the headings do not fit it."""
        amounts = {column: figure for column, figure in columns.items() if not figure.is_percent}
        roles = {column.role for column in amounts}
        # In a summary of taxes, `Shipping` names what the tax is on.
        if phrase.role in ADJUSTMENT_ROLES and (self.is_under_items or Role.TAX_AMOUNT not in roles):
            return self._add_adjustment(phrase, amounts)
        if rate := find_rate(phrase, columns):
            own = {
                each: figure
                for each, figure in amounts.items()
                if figure is not rate and each.role not in NOT_OF_A_RATE
            }
            if not own:
                return False
            self.taxes.append(read_tax_row(phrase, rate, list(own.values()), {each.role: own[each] for each in own}))
            amounts = {each: figure for each, figure in amounts.items() if each.role in NOT_OF_A_RATE}
        elif self.is_under_items and roles.isdisjoint([Role.TAX, Role.TAX_AMOUNT]):
            return False
        for column, figure in amounts.items():
            if self._is_money(figure):
                self._add_under(column, figure, phrase.row)
        return True

    def _add_adjustment(self, phrase: Phrase, amounts: dict[Column, Figure]) -> bool:
        sums = [each for role in (Role.NET, Role.TOTAL) for each in reversed(amounts) if each.role is role]
        if column := next((each for each in sums if not each.label.has(Tag.BASE)), None):
            self.stated.append(Stated(amounts[column], phrase.label, phrase.role, phrase.row, phrase.percent))
        return column is not None

    def _add_under(self, column: Column, figure: Figure, row: Row) -> None:
        role = column.role if column.role in SUM_ROLES | ADJUSTMENT_ROLES else role_in_totals(column.label)
        roles = self.table.heading.roles if self.table else []
        if role is Role.TOTAL and roles[0] is Role.PAID:
            role = Role.PAID  # The amounts in a list of payments.
        if role is Role.DUE and Role.ASIDE in roles and roles.count(Role.DUE) > 1:
            role = Role.ASIDE  # What is due by each date, with a discount for paying early.
        is_percentage = column.label.has(Tag.PERCENT) and not column.percent and not figure.currency
        if role is Role.TAX and column.percent:
            self.taxes.append(TaxRow(column.percent, column.label, row, amount=figure))
        elif column.role is not Role.QUANTITY and not is_percentage:
            self.stated.append(Stated(figure, column.label, role, row, column.percent, is_in_table=True))

    def _add_by_label(self, phrase: Phrase) -> None:
        numbers = [each for each in phrase.numbers if each.looks_like_money] or list(
            filter(self._is_money, phrase.numbers)
        )
        label, role, rate = phrase.label, phrase.role, phrase.percent
        if len(label.terms) + label.unknown_words > _MAX_LABEL_WORDS and role is not Role.TAX:
            return
        if rate and 0 <= rate.value <= MAX_TAX_RATE:
            row = read_tax_row(phrase, rate, numbers)
            is_labelled = role is Role.TAX and (numbers or label.unknown_words < 2)
            if is_labelled or (role in (Role.UNKNOWN, Role.NET) and is_consistent(row)):
                self.taxes.append(row)
                return
            if role in SUM_ROLES and label.has(Tag.TAX) and label.has(Tag.WITH, Tag.CONTAINED):
                self.taxes.append(TaxRow(rate, label, phrase.row))  # As in `Total incl. 19% VAT`.
        # Before a discount stands what it was calculated from. Before a total stand other sums, which must fit too.
        details = numbers[:-1] if role in SUM_ROLES else []
        self.stated += [Stated(each, label, Role.UNKNOWN, phrase.row) for each in details]
        self.stated += [Stated(each, label, role, phrase.row, rate) for each in numbers[-1:]]

    def _label_beside(self, row: Row, figure: Figure) -> str:
        """Return a label on the figure's left that is slightly higher or lower, and has no figure of its own."""
        for other in self.rows[max(0, row.index - 1) : row.index + 2]:
            is_level = other.page == row.page and abs(other.box.center_y - figure.box.center_y) < figure.box.height
            left = [cell.text for cell in other.cells if cell.box.right < figure.box.left]
            if is_level and left and not any(each.looks_like_money for each in self.figures.in_row(other)):
                return left[-1] if role_in_totals(read_label(left[-1])) is not Role.UNKNOWN else ""
        return ""

    def _label_above(self, row: Row, figure: Figure) -> str:
        above = next((cell for _, cell in cells_above(self.rows, row, figure.cell, 1.5)), None)
        return above.text if above and not self.figures.in_cell(above) else ""
