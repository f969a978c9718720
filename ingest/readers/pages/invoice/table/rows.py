"""The rows of the table of items, with their figures by column, and the items that they make up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role, role_in_totals
from ingest.readers.pages.invoice.table.headings import Column, Heading
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row

_TEXT_ROLES = frozenset([Role.DESCRIPTION, Role.SKU, Role.POSITION, Role.DATE, Role.UNIT])
_WORD = re.compile(r"[^\W\d]{2}")


@dataclass(frozen=True, eq=False)
class TableRow:
    row: Row
    heading: Heading
    figures: dict[Column, Figure]
    # The cells that hold values, if others hold labels.
    values: Sequence[Cell] | None = None

    @classmethod
    def under(cls, heading: Heading, row: Row, figures: Sequence[Figure]) -> "TableRow":
        return cls(row, heading, heading.assign([each for each in figures if each.stands_alone or _is_at_edge(each)]))

    def with_role(self, *roles: Role) -> list[Figure]:
        return [figure for column, figure in self.figures.items() if column.role in roles]

    @cached_property
    def texts(self) -> list[Cell]:
        """The row's cells without the figures of numeric columns."""
        numeric = (each for column, each in self.figures.items() if column.role not in _TEXT_ROLES)
        # A number within a description stays in it, even if it stands under another heading.
        own = (
            each for each in numeric if each.stands_alone or each.looks_like_money or each.is_percent or not each.after
        )
        taken = {word for figure in own for word in figure.place.words}
        rests = ([word for word in cell.words if word not in taken] for cell in self.values or self.row.cells)
        return [Cell(words, self.row.page) for words in rests if words]

    @cached_property
    def amount(self) -> Figure | None:
        """The rightmost figure that may be the row's amount."""
        figures = self.with_role(*SUM_ROLES) if self.heading.with_role(*SUM_ROLES) else self.with_role(Role.PRICE)
        money = (each for each in reversed(figures) if each.stands_alone or each.looks_like_money)
        return next((each for each in money if not each.is_percent), None)

    @property
    def value(self) -> Decimal:
        return self.amount.value if self.amount else Decimal(0)

    @cached_property
    def label_cell(self) -> Cell | None:
        """The text that is nearest to the left of the amount, and says anything."""
        limit = self.amount.box.right if self.amount else float("inf")
        cells = (cell for cell in reversed(self.texts) if cell.box.left < limit and _WORD.search(cell.text))
        return next((cell for cell in cells if not read_label(cell.text).is_blank), None)

    @property
    def label(self) -> Label:
        return read_label(self.label_cell.text if self.label_cell else "")

    @cached_property
    def role(self) -> Role:
        """What the row would be if it were one of the totals."""
        return role_in_totals(self.label)

    @property
    def is_fully_priced(self) -> bool:
        return all(any(not each.is_percent for each in self.with_role(role)) for role in (Role.QUANTITY, Role.PRICE))

    @property
    def products(self) -> list[Decimal]:
        """Each of the row's quantities times each of its prices, without a sign."""
        prices = self.with_role(Role.PRICE)
        return [abs(quantity.value * price.value) for quantity in self.with_role(Role.QUANTITY) for price in prices]

    @property
    def starts_like_a_description(self) -> bool:
        """Whether the label starts where descriptions do. Those of the totals are mostly further right."""
        if self.label.has(Tag.TAX) and self.label.has(Tag.PERCENT) and self.label.unknown_words < 3:
            return False
        descriptions = self.heading.with_role(Role.DESCRIPTION) or self.heading.columns
        return self.label_cell is None or self.label_cell.box.left < descriptions[0].box.center_x


@dataclass(eq=False)
class Item:
    """The rows of one item."""

    main: TableRow
    # Rows of discounts that have an amount of their own.
    sub_rows: list[TableRow] = field(default_factory=list)
    # Rows without an amount, such as the rest of a description.
    other_rows: list[TableRow] = field(default_factory=list)

    @property
    def rows(self) -> list[TableRow]:
        return sorted([self.main, *self.sub_rows, *self.other_rows], key=lambda each: each.row.index)

    @property
    def own_rows(self) -> list[TableRow]:
        """The rows without those of the discounts."""
        return sorted([self.main, *self.other_rows], key=lambda each: each.row.index)


def _is_at_edge(figure: Figure) -> bool:
    """Return whether the figure starts or ends its cell, where it may have run into another column's text."""
    is_base_quantity = figure.before.endswith("/") or read_label(figure.before[-5:]).has(Tag.PER)
    return not figure.before or not (_WORD.search(figure.after) or is_base_quantity)
