"""Finds the items of an invoice: where their table starts, where it goes on over the pages, and where it ends."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from ingest.readers.pages.invoice.figures import Figures
from ingest.readers.pages.invoice.roles import SUM_ROLES, TAX_ROLES, Role
from ingest.readers.pages.invoice.table.blocks import find_blocks
from ingest.readers.pages.invoice.table.headings import Heading
from ingest.readers.pages.invoice.table.receipts import imply_heading
from ingest.readers.pages.invoice.table.row_kinds import RowClassifier, RowKind
from ingest.readers.pages.invoice.table.rows import Item, TableRow
from ingest.readers.pages.invoice.table.text_rows import attach_text_rows
from ingest.readers.pages.invoice.vocabulary import Tag
from ingest.readers.pages.layout import Row
from loops.invoices.figures import CENT, add_up

# After one of these, no new section of items starts.
_FINAL_ROLES = frozenset([Role.TAX, Role.GROSS, Role.DUE])
_MAX_TABLES_TRIED = 3


def find_items(rows: Sequence[Row], headings: dict[int, Heading], figures: Figures) -> list[Item]:
    """Return the items of a table with prices, or else those printed as blocks, or else those of a plain list."""
    items = _find_table(rows, headings, figures)
    return items if any(item.main.heading.has_prices for item in items) else find_blocks(rows, figures) or items


def _find_table(rows: Sequence[Row], headings: dict[int, Heading], figures: Figures) -> list[Item]:
    candidates = [heading for heading in headings.values() if heading.is_of_items][:_MAX_TABLES_TRIED]
    doubtful: list[Item] = []
    for heading in filter(None, [*candidates, imply_heading(rows, figures)]):
        items = _Table(rows, headings, figures).items_under(heading)
        # The labels of a letterhead can look like headings, with a customer's number below them.
        own = (item.main for item in items if item.main.heading.roles == heading.roles)
        if any(row.is_fully_priced or (row.amount and row.amount.looks_like_money) for row in own):
            return items
        doubtful = doubtful or items
    return doubtful


class _Table:
    """Goes down the rows under a heading, and collects the items."""

    def __init__(self, rows: Sequence[Row], headings: dict[int, Heading], figures: Figures) -> None:
        self.rows, self.headings, self.figures = rows, headings, figures
        self.items: list[Item] = []
        # The rows with an amount alone since the last item or total. What follows decides whether they are items.
        self.pending: list[tuple[RowKind, TableRow]] = []
        # The roles of the totals since the last item, without carried sums.
        self.totals: set[Role] = set()

    def items_under(self, heading: Heading) -> list[Item]:
        kinds, text_rows = RowClassifier(self.figures), {}
        for row in self._rows_under(heading):
            kind = kinds.classify(row)
            if kind is RowKind.TEXT:
                # A hotel's bill lists payments among the items. They belong to the totals.
                text_rows.update({} if row.with_role(Role.PAID) else {row.row.index: row})
            elif kind is RowKind.TOTAL:
                self._close_section(row)
                self.totals |= {row.role} - {Role.CARRIED}
            elif kind is RowKind.PRICED and (row.is_fully_priced or not self.totals):
                self._accept([*self.pending, (kind, row)])
            elif kind is not RowKind.UNUSED:
                self.pending.append((kind, row))
        self._close_section(None)
        items = _without_section_titles(self.items)
        attach_text_rows(items, text_rows)
        return items

    def _rows_under(self, heading: Heading) -> Iterator[TableRow]:
        """Yield the rows below the heading, without those above its repetition on a later page."""
        # By page. Going backwards leaves each page's first.
        repetitions = {
            each.rows[0].page: index for index, each in reversed(self.headings.items()) if each.roles == heading.roles
        }
        index, is_open = heading.rows[-1].index + 1 if heading.rows else 0, True
        while index < len(self.rows):
            row = self.rows[index]
            if found := self.headings.get(index):
                if is_open := found.roles == heading.roles or (is_open and self._continues(heading, found)):
                    heading = found
                    self._close_section(None)
                    self.totals.clear()
            elif is_open and (
                index > repetitions.get(row.page, -1) or not self.items or self.items[-1].main.row.page == row.page
            ):
                yield TableRow.under(heading, row, self.figures.in_row(row))
            index += len(found.rows) if found else 1

    def _continues(self, heading: Heading, found: Heading) -> bool:
        """Return whether a different heading has more items. It may list taxes, hours or payments instead."""
        if not found.is_of_items or self.totals & _FINAL_ROLES or (found.is_of_totals and not found.names_price):
            return False
        return found.has_prices or not heading.has_prices

    def _close_section(self, total: TableRow | None) -> None:
        """Accept those pending rows that are items, now that a total or the end of the table follows them."""
        rows, self.pending = self.pending, []
        if self.totals and not self._is_new_section(rows, total):
            return
        # What stands above a subtotal is part of it. Otherwise, freight and discounts concern the whole invoice.
        if not total or total.role not in (Role.SUBTOTAL, Role.CARRIED):
            while rows and self._belongs_to_totals(*rows[-1], total, above=rows[-3:-1]):
                rows.pop()
        self._accept(rows)

    def _is_new_section(self, rows: list[tuple[RowKind, TableRow]], total: TableRow | None) -> bool:
        """Return whether rows below a total are items again, which have a subtotal of their own."""
        if self.totals & _FINAL_ROLES or total is None or total.role not in SUM_ROLES:
            return False
        are_items = all(kind is RowKind.BARE and row.starts_like_a_description for kind, row in rows)
        return are_items and add_up(row.value for _, row in rows) == total.value

    def _belongs_to_totals(
        self, kind: RowKind, row: TableRow, total: TableRow | None, above: list[tuple[RowKind, TableRow]]
    ) -> bool:
        if not row.starts_like_a_description:
            return bool(self.items) or kind is RowKind.ADJUSTMENT
        if kind is not RowKind.ADJUSTMENT or (not above and self._is_discount_of_last_item(row, total)):
            return False
        if len(above) > 1 and above[-1][0] is RowKind.BARE and self._is_share_of(above[-1][1], row):
            return False
        # In a list of amounts alone, `Shipping` is an item if it is laid out like one and unlike the totals.
        is_like_totals = total is None or total.starts_like_a_description
        return row.heading.has_prices or (row.label.is_understood and is_like_totals)

    def _is_discount_of_last_item(self, row: TableRow, total: TableRow | None) -> bool:
        """Return whether the row is labelled like other items' discounts, or is a percentage of the last item alone."""
        if not self.items:
            return False
        if any(sub.label.tags == row.label.tags for item in self.items[-50:] for sub in item.sub_rows):
            return not self.items[-1].sub_rows
        # The discount on an only item is the invoice's too, and counts as that if it is laid out like the totals.
        is_like_totals = total and total.starts_like_a_description and not row.label.is_blank
        return self._is_share_of(self.items[-1].main, row) and (len(self.items) > 1 or not is_like_totals)

    def _is_share_of(self, item: TableRow, row: TableRow) -> bool:
        """Return whether a row's amount is the percentage that it prints of an item's."""
        percents = (each for each in self.figures.in_row(row.row) if each.is_percent)
        return any(_is_percent_of(row.value, percent.value, item.value) for percent in percents)

    def _may_be_discount_of(self, item: Item, row: TableRow) -> bool:
        """Return whether a discount fits the item above it. One for several items is a line of its own."""
        amount, discount = abs(item.main.value), abs(row.value)
        earlier = add_up(abs(each.value) for each in item.sub_rows)
        # Discounts may apply one after the other, and the item's amount may be before or after them.
        bases = [amount, amount - earlier, amount + discount, *item.main.products]
        rates = row.with_role(*TAX_ROLES)
        percents = [each.value for each in self.figures.in_row(row.row) if each.is_percent and each not in rates]
        if not percents or row.label.has(Tag.TAX):
            return discount <= max([amount, *item.main.products])
        return any(_is_percent_of(discount, percent, base) for base in bases for percent in percents)

    def _accept(self, rows: list[tuple[RowKind, TableRow]]) -> None:
        for kind, row in rows:
            is_discount = kind is RowKind.ADJUSTMENT and row.role is not Role.CHARGE
            if is_discount and self.items and row.heading.has_prices and self._may_be_discount_of(self.items[-1], row):
                self.items[-1].sub_rows.append(row)
            else:
                self.items.append(Item(row))
            self.totals.clear()
        self.pending = []


def _is_percent_of(part: Decimal, percent: Decimal, whole: Decimal) -> bool:
    """Return whether `part` is that percentage of `whole`, to a cent and whatever their signs."""
    return abs(abs(whole * percent / 100) - abs(part)) <= CENT


def _without_section_titles(items: list[Item]) -> list[Item]:
    """Leave out a row without a price whose amount is the sum of the priced items below it."""
    kept: list[Item] = []
    section = Decimal(0)
    for item in reversed(items):
        if item.main.is_fully_priced or not section or item.main.value != section:
            kept.append(item)
        section = section + item.main.value if item.main.is_fully_priced else Decimal(0)
    return kept[::-1]
