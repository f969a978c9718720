"""Finds the rows of the table of items, and tells them from subtotals, totals, page headers and footers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate, pairwise

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.headings import Column, Heading, stands_alone
from ingest.readers.pages.invoice.roles import ADJUSTMENTS, SUMS, Role, role_in_totals
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from loops.invoices.figures import CENT

# After one of these, the items have ended.
_FINAL_ROLES = frozenset([Role.TAX, Role.GROSS, Role.DUE])
_TOTALS_ROLES = (
    SUMS | _FINAL_ROLES | {Role.CARRIED, Role.ROUNDING, Role.PAID, Role.CHANGE, Role.WITHHELD, Role.OLD_BALANCE}
)
_LETTERS = re.compile(r"[^\W\d]{2}")


class _Kind(Enum):
    TEXT = auto()
    # Has an amount, and a quantity or a price.
    PRICED = auto()
    # Has an amount alone, and so may be an item or one of the totals.
    BARE = auto()
    ADJUSTMENT = auto()
    TOTAL = auto()


@dataclass(frozen=True, eq=False)
class TableRow:
    """A row, with its figures by column."""

    row: Row
    heading: Heading
    figures: dict[Column, Figure]
    # The cells that hold values, if others hold labels.
    values: Sequence[Cell] | None = None

    def with_role(self, *roles: Role) -> list[Figure]:
        return [figure for column, figure in self.figures.items() if column.role in roles]

    @cached_property
    def texts(self) -> list[Cell]:
        """The row's cells without the figures of numeric columns."""
        numeric = (each for column, each in self.figures.items() if column.role not in _TEXT_ROLES)
        taken = {id(word) for figure in numeric for word in figure.place.words}
        cells = (
            Cell([word for word in cell.words if id(word) not in taken], cell.page)
            for cell in self.values or self.row.cells
        )
        return [cell for cell in cells if cell.words]

    @cached_property
    def amount(self) -> Figure | None:
        """The rightmost figure that may be the row's amount."""
        roles = SUMS if self.heading.with_role(*SUMS) else {Role.PRICE}
        money = [each for each in self.with_role(*roles) if stands_alone(each) or each.looks_like_money]
        return next((each for each in reversed(money) if not each.is_percent), None)

    @cached_property
    def label(self) -> Label:
        """The text that is nearest to the left of the amount, and says anything."""
        limit = self.amount.box.right if self.amount else float("inf")
        labels = (
            read_label(cell.text)
            for cell in reversed(self.texts)
            if cell.box.left < limit and _LETTERS.search(cell.text)
        )
        return next((label for label in labels if label.unknown_words or label.tags - _WEAK_TAGS), read_label(""))


_TEXT_ROLES = frozenset([Role.DESCRIPTION, Role.SKU, Role.POSITION, Role.DATE, Role.UNIT])
_WEAK_TAGS = frozenset([Tag.PERCENT, Tag.DATED, Tag.FROM, Tag.TO])


@dataclass(eq=False)
class Item:
    """The rows of one item."""

    main: TableRow
    # Rows of discounts and charges that have an amount of their own, and of the item's sum after them.
    sub_rows: list[TableRow] = field(default_factory=list)
    # Rows without an amount, such as the rest of a description.
    other_rows: list[TableRow] = field(default_factory=list)

    @property
    def rows(self) -> list[TableRow]:
        return sorted([self.main, *self.sub_rows, *self.other_rows], key=lambda each: each.row.index)


def find_items(rows: Sequence[Row], headings: dict[int, Heading], figures: Figures) -> list[Item]:
    """Return the items under the document's headings, or else those of a list without headings."""
    first = [heading for heading in headings.values() if heading.is_of_items][:3]
    found = []
    for heading in [*first, *_implied_heading(rows, figures)]:
        found.append(items := _Walk(rows, headings, figures).items_under(heading))
        # Labels in a letterhead can look like headings, with a customer's number below them.
        if any(
            _is_fully_priced(item.main) or (item.main.amount and item.main.amount.looks_like_money) for item in items
        ):
            return items
    return next(filter(None, found), [])


def _implied_heading(rows: Sequence[Row], figures: Figures) -> Iterator[Heading]:
    """Make up a heading for a till receipt: the amounts are the figures that stand above its first total."""
    ends: list[tuple[Row, Figure]] = []
    for row in rows:
        if not (money := [each for each in figures.in_row(row) if each.looks_like_money and len(each.after) < 4]):
            continue
        label, box = read_label(row.text), money[-1].box
        above = [each for each, figure in ends if abs(figure.box.right - box.right) < 3 * box.height]
        if role_in_totals(label) not in _TOTALS_ROLES or label.unknown_words > 1:
            ends.append((row, money[-1]))
        elif above:
            text_box = box._replace(left=min(each.box.left for each in above), right=box.left - 2 * box.height)
            columns = [Column(read_label(""), Role.DESCRIPTION, text_box), Column(read_label(""), Role.TOTAL, box)]
            yield Heading(columns, rows[: above[0].index][-2:][:1] if above[0].index > 1 else [])
            return


class _Walk:
    """Goes down the rows under a heading, and collects the items."""

    def __init__(self, rows: Sequence[Row], headings: dict[int, Heading], figures: Figures) -> None:
        self.rows, self.headings, self.figures = rows, headings, figures
        self.items: list[Item] = []
        self.subtotals: set[Decimal] = set()
        self.text_rows: dict[int, TableRow] = {}
        # The rows with an amount since the last item. What follows them decides whether they are items.
        self.pending: list[tuple[_Kind, TableRow]] = []

    def items_under(self, heading: Heading) -> list[Item]:
        for row in self._table_rows(heading):
            kind = self._kind(row)
            if kind is _Kind.TEXT:
                if not row.with_role(Role.PAID):
                    self.text_rows[row.row.index] = row
            elif kind is _Kind.PRICED and (not self._has_totals or _is_fully_priced(row)):
                self._accept_pending()
                self.items.append(Item(row))
            else:
                if kind is _Kind.TOTAL:
                    self._meet_total(row)
                    self.subtotals.update([row.amount.value] if row.amount else [])
                self.pending.append((kind, row))
        self._meet_total(None)
        items = _without_section_titles(self.items)
        _attach_text_rows(items, self.text_rows)
        return items

    def _table_rows(self, heading: Heading) -> Iterator[TableRow]:
        """Yield the rows below the heading, without those above the repeated heading of a later page."""
        first_headings: dict[int, int] = {}
        for index, each in self.headings.items():
            if each.is_of_items:
                first_headings.setdefault(each.rows[0].page, index)
        index, is_open = heading.rows[-1].index + 1 if heading.rows else 0, True
        first_page = self.rows[index - 1].page if index else 1
        while index < len(self.rows):
            row = self.rows[index]
            if found := self.headings.get(index):
                is_open = self._continues(heading, found)
                if is_open:
                    heading = found
                    self._meet_total(None)
                    self.pending.clear()
                index += len(found.rows)
                continue
            if is_open and (row.page == first_page or index > first_headings.get(row.page, -1)):
                candidates = [each for each in self.figures.in_row(row) if stands_alone(each) or _is_at_edge(each)]
                yield TableRow(row, heading, heading.assign(candidates, stands_alone))
            index += 1

    def _continues(self, heading: Heading, found: Heading) -> bool:
        """Return whether a later heading has more items. After the totals, it may list hours or payments instead."""
        if found.roles == heading.roles:
            return True
        has_ended = any(kind is _Kind.TOTAL and role_in_totals(row.label) in _FINAL_ROLES for kind, row in self.pending)
        return (
            found.is_of_items
            and (found.has_true_price or not found.is_of_totals)
            and not has_ended
            and (found.has_prices or not heading.has_prices)
        )

    @property
    def _has_totals(self) -> bool:
        return any(kind is _Kind.TOTAL and role_in_totals(row.label) is not Role.CARRIED for kind, row in self.pending)

    def _kind(self, row: TableRow) -> _Kind:
        role, label = role_in_totals(row.label), row.label
        # A label of the totals may have a word that we do not know, such as the name of a tax or of a section.
        is_total = role in _TOTALS_ROLES and (label.is_understood or not self._is_among_descriptions(row, label))
        if row.amount is None:
            has_money = any(each.looks_like_money for each in self.figures.in_row(row.row))
            # A remark on an item's price may say `net` or `gross` too.
            names_sum = label.has(Tag.TOTAL, Tag.SUBTOTAL, Tag.AMOUNT, Tag.DUE, Tag.TAX, Tag.CARRIED)
            return _Kind.TOTAL if is_total and label.is_understood and names_sum and has_money else _Kind.TEXT
        # A row of totals may have figures under `Quantity` and `Price` too, but it names no goods.
        if _is_fully_priced(row) and (not is_total or _multiplies(row) or read_label(row.row.text).unknown_words):
            return _Kind.PRICED
        if role in (Role.UNKNOWN, Role.CHARGE) and self._is_first_on_page(row) and self._is_sum(row):
            return _Kind.TOTAL  # Brought forward, under whatever label.
        if (
            is_total
            or label.starts_with(Tag.SUBTOTAL)
            or (label.has(Tag.TOTAL, Tag.SUBTOTAL, Tag.CARRIED) and self._is_sum(row))
        ):
            return _Kind.TOTAL
        # A summary of the sections repeats their subtotals.
        if row.heading.has_prices and row.amount.value in self.subtotals and self._has_totals:
            return _Kind.TOTAL
        prices = [
            each for each in row.with_role(Role.QUANTITY, Role.PRICE) if each is not row.amount and not each.is_percent
        ]
        if role in ADJUSTMENTS and not _is_numbered(row) and not (role is Role.CHARGE and row.with_role(Role.QUANTITY)):
            return _Kind.ADJUSTMENT
        if prices and any(map(stands_alone, prices)):
            return _Kind.PRICED
        if not label.terms and not label.unknown_words and any(each.is_percent for each in row.figures.values()):
            return _Kind.ADJUSTMENT if row.amount.value < 0 else _Kind.BARE
        return (
            _Kind.BARE
            if self._is_amount(row.amount)
            and role is not Role.ASIDE
            or row.amount.looks_like_money
            and label.unknown_words
            else _Kind.TEXT
        )

    def _is_amount(self, figure: Figure) -> bool:
        """Return whether a lone figure is money, and not the number of a page or a customer."""
        earlier = [item.main.amount for item in self.items[-3:] if item.main.amount]
        return figure.looks_like_money or (stands_alone(figure) and not any(each.looks_like_money for each in earlier))

    def _is_first_on_page(self, row: TableRow) -> bool:
        return bool(self.items) and self.items[-1].main.row.page < row.row.page and not row.with_role(Role.QUANTITY)

    def _is_sum(self, row: TableRow) -> bool:
        """Return whether the row's amount is the sum of all amounts above it, or of the last few."""
        above = [each for item in self.items for each in (item.main, *item.sub_rows)]
        above += [each for kind, each in self.pending if kind is not _Kind.TOTAL]
        sums = accumulate(each.amount.value for each in reversed(above) if each.amount)
        return bool(row.amount and row.amount.value in sums)

    def _is_among_descriptions(self, row: TableRow, label: Label) -> bool:
        """Return whether the label starts where descriptions do. Those of the totals are mostly further right."""
        if label.has(Tag.TAX) and label.has(Tag.PERCENT) and label.unknown_words < 3:
            return False
        cell = next((cell for cell in row.texts if cell.text == label.text), None)
        descriptions = row.heading.with_role(Role.DESCRIPTION) or row.heading.columns[:1]
        return cell is None or cell.box.left < descriptions[0].box.center_x

    def _meet_total(self, total: TableRow | None) -> None:
        """Accept the pending rows that belong to the items, now that a total or the end follows them."""
        role = role_in_totals(total.label) if total else None
        totals = [index for index, (kind, _) in enumerate(self.pending) if kind is _Kind.TOTAL]
        start = totals[-1] + 1 if totals else 0
        rows = self.pending[start:]
        if self._has_totals:
            # Only a new section goes on after a total: one of items with amounts alone, which has its own subtotal.
            has_ended = any(role_in_totals(self.pending[index][1].label) in _FINAL_ROLES for index in totals)
            is_section = all(kind is _Kind.BARE and self._is_among_descriptions(row, row.label) for kind, row in rows)
            if has_ended or not (total and role in SUMS and is_section and _adds_up([row for _, row in rows], total)):
                return
        if role not in (Role.SUBTOTAL, Role.CARRIED):
            # Freight and discounts between the last item and the totals concern the whole invoice.
            while rows and self._is_of_totals(*rows[-1], total):
                rows = rows[:-1]
        if rows:
            rest = self.pending[start + len(rows) :]
            self.pending = rows
            self._accept_pending()
            self.pending = rest

    def _is_of_totals(self, kind: _Kind, row: TableRow, total: TableRow | None) -> bool:
        if not self._is_among_descriptions(row, row.label):
            return bool(self.items) or kind is _Kind.ADJUSTMENT
        if kind is not _Kind.ADJUSTMENT or self._is_discount_of_last_item(row):
            return False
        return row.heading.has_prices or (
            row.label.is_understood and (not total or self._is_among_descriptions(total, total.label))
        )

    def _is_discount_of_last_item(self, row: TableRow) -> bool:
        """Return whether the row is a percentage of the last item alone, or is laid out like other items' discounts."""
        if not self.items or not row.amount or not (last := self.items[-1].main.amount):
            return False
        if any(sub.label.tags == row.label.tags for item in self.items[-50:] for sub in item.sub_rows):
            return not self.items[-1].sub_rows and self.pending[0][1] is row
        rates = [each.value for each in self.figures.in_row(row.row) if each.is_percent]
        is_share = any(abs(abs(last.value * rate) / 100 - abs(row.amount.value)) * 100 <= 1 for rate in rates)
        return is_share and (len(self.items) > 1 or not row.label.tags - _WEAK_TAGS)

    def _accept_pending(self) -> None:
        for kind, row in self.pending:
            is_discount = kind is _Kind.ADJUSTMENT and role_in_totals(row.label) is not Role.CHARGE
            if is_discount and self.items and self.items[-1].main.heading.has_prices:
                self.items[-1].sub_rows.append(row)
            elif kind is not _Kind.TOTAL:
                self.items.append(Item(row))
        self.pending.clear()


def _without_section_titles(items: list[Item]) -> list[Item]:
    """Leave out a row without a price whose amount is the sum of the priced items below it."""
    kept: list[Item] = []
    section = Decimal(0)
    for item in reversed(items):
        amount = item.main.amount.value if item.main.amount else Decimal(0)
        is_priced = _is_fully_priced(item.main)
        if is_priced or not section or amount != section:
            kept.append(item)
        section = section + amount if is_priced else Decimal(0)
    return kept[::-1]


def _is_at_edge(figure: Figure) -> bool:
    """Return whether the figure starts or ends its cell, where it may have been joined to the text of another column."""
    is_base_quantity = figure.before.endswith("/") or read_label(figure.before[-5:]).has(Tag.PER)
    return not figure.before or not (_LETTERS.search(figure.after) or is_base_quantity)


def _is_numbered(row: TableRow) -> bool:
    return any(map(stands_alone, row.with_role(Role.POSITION, Role.SKU)))


def _is_fully_priced(row: TableRow) -> bool:
    return all(any(not each.is_percent for each in row.with_role(role)) for role in (Role.QUANTITY, Role.PRICE))


def _multiplies(row: TableRow) -> bool:
    quantities, prices, amounts = (row.with_role(*roles) for roles in ([Role.QUANTITY], [Role.PRICE], SUMS))
    return any(abs(q.value * p.value) == abs(a.value) for q in quantities for p in prices for a in amounts)


def _adds_up(rows: list[TableRow], total: TableRow) -> bool:
    return bool(total.amount and sum(row.amount.value for row in rows if row.amount) == total.amount.value)


def _attach_text_rows(items: list[Item], text_rows: dict[int, TableRow]) -> None:
    """Give each item the rows of text around it."""
    for item, following in zip(items, [*items[1:], None], strict=False):
        last = item.rows[-1].row
        below = _run(text_rows, last, 1)
        if following and last.index + len(below) + 1 == following.main.row.index:
            below = below[: _count_own_rows(item, below, following)]
        above = _run(text_rows, item.main.row, -1)
        # Text above the first item is mostly an introduction, unless that item has no description otherwise.
        is_own = item is not items[0] or not _has_description(item.main) or _gives_amount(above[:1], item)
        if not is_own and above and above[0].row.gap_to(item.main.row) >= 0:
            above = []
        between = [text_rows[index] for index in range(item.main.row.index, last.index) if index in text_rows]
        item.other_rows += [text_rows.pop(each.row.index) for each in [*above, *between, *below]]
        if following and _has_description(following.main):
            # What is left between two items that both have their text is the title of a section.
            for each in _run(text_rows, following.main.row, -1):
                if each.row.gap_to(following.main.row) >= 0 and not _gives_amount([each], following):
                    del text_rows[each.row.index]


def _count_own_rows(item: Item, between: list[TableRow], following: Item) -> int:
    """Return how many of the rows between two items belong to the upper one. The widest gap divides them."""
    rows = [item.rows[-1].row, *(each.row for each in between), following.main.row]
    gaps = [upper.gap_to(lower) for upper, lower in pairwise(rows)]
    widest = [index for index, gap in enumerate(gaps) if gap >= max(gaps) - 0.1]
    # Where the rows are evenly spaced, text goes on below its item, unless the next one needs the last row.
    needs_last = not _has_description(following.main) or (
        _gives_amount(between[-1:], following) and not _gives_amount(between[-1:], item)
    )
    return widest[-2] if needs_last and len(widest) > 1 else widest[-1]


def _has_description(row: TableRow) -> bool:
    return any(
        re.search(r"[^\W\d]{4}", cell.text) and row.heading.column_of(cell.box).role is not Role.UNIT
        for cell in row.texts
    )


def _gives_amount(rows: list[TableRow], item: Item) -> bool:
    """Return whether a row such as `6 x 1,50` gives the item's amount."""
    numbers = [
        Decimal(each.replace(",", "."))
        for row in rows
        for each in re.findall(r"[0-9]+(?:[.,][0-9]+)?", row.row.text)[:4]
    ]
    amount = abs(item.main.amount.value) if item.main.amount else 0
    return any(abs(first * second - amount) < CENT for first, second in pairwise(numbers))


def _run(text_rows: dict[int, TableRow], start: Row, step: int) -> list[TableRow]:
    """Return the rows of text that follow closely on a row, downwards or upwards."""
    run: list[TableRow] = []
    while row := text_rows.get(start.index + step):
        upper, lower = (start, row.row)[::step]
        if upper.gap_to(lower) > 1:
            break
        run.append(row)
        start = row.row
    return run
