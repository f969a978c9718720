"""A table's headings, and the assignment of a row's figures to their columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.roles import ADJUSTMENT_ROLES, SUM_ROLES, TAX_ROLES, Role, role_of_column
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.pages.words import Box

MAX_COLUMNS = 40
_ITEM_ROLES = frozenset([Role.DESCRIPTION, Role.SKU, Role.QUANTITY, Role.POSITION])
_SUMMARY_ROLES = SUM_ROLES | TAX_ROLES | ADJUSTMENT_ROLES | {Role.DUE, Role.PAID}
# What it costs to leave a figure without a column, as a distance in heights of a line.
_COST_OF_NO_COLUMN = 8


@dataclass(frozen=True, eq=False)
class Column:
    label: Label
    role: Role
    box: Box
    # As in the heading `VAT 20%`.
    percent: Figure | None = None

    @classmethod
    def of(cls, text: str, box: Box, percent: Figure | None = None) -> "Column":
        label = read_label(text)
        return cls(label, role_of_column(label), box, percent)


@dataclass(frozen=True, eq=False)
class Heading:
    """The headings of a table's columns, from left to right. They may take several rows."""

    columns: Sequence[Column]
    rows: Sequence[Row] = ()
    # Those of the rows' cells that are headings. Totals or remarks may stand beside them.
    cells: Sequence[Cell] = ()
    # How far a figure may stand beside its column, in heights of a line.
    max_gap: float = _COST_OF_NO_COLUMN

    @cached_property
    def roles(self) -> list[Role]:
        return [column.role for column in self.columns]

    @property
    def has_prices(self) -> bool:
        """Whether there is a column of quantities or of prices, and not only one of amounts."""
        return Role.QUANTITY in self.roles or Role.PRICE in self.roles

    @property
    def names_price(self) -> bool:
        """Whether a heading says `Price`. One that says `Rate` may be that of tax rates."""
        return any(column.label.has(Tag.PRICE) for column in self.with_role(Role.PRICE))

    @cached_property
    def is_of_items(self) -> bool:
        roles = set(self.roles)
        if self.names_price and roles & SUM_ROLES:
            return True
        is_about_tax = self.roles[0] in TAX_ROLES or (roles & TAX_ROLES and Role.DESCRIPTION not in roles)
        if is_about_tax and Role.QUANTITY not in roles and not self.names_price:
            return False
        return bool(roles & _ITEM_ROLES and roles & {*SUM_ROLES, Role.PRICE})

    @cached_property
    def is_of_totals(self) -> bool:
        """Whether this may head a summary of taxes, or totals that stand side by side."""
        named = [each for each in self.columns if each.label.terms]
        summary = [each.role for each in named if each.role in _SUMMARY_ROLES or each.label.has_only(Tag.RATE)]
        return len(summary) > 1 and set(summary) != {Role.TAX_RATE} and Role.QUANTITY not in self.roles

    def with_role(self, *roles: Role) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    def column_of(self, box: Box) -> Column:
        """Return the column that text belongs to. Text runs to the right, so its start counts most."""
        start = box._replace(right=min(box.right, box.left + 4 * box.height))
        return max(self.columns, key=lambda column: column.box.horizontal_overlap(start))

    def assign(self, figures: Sequence[Figure]) -> dict[Column, Figure]:
        """Give each figure a column of its own, keeping their order and the sum of their distances smallest.

        The nearest heading alone would be wrong where headings are aligned left and figures right.
        """
        figures = figures[-MAX_COLUMNS:]

        @cache
        def best(figure_index: int, column_index: int) -> tuple[float, tuple[tuple[Column, Figure], ...]]:
            """Return the cost and the pairs of the best assignment from this figure and this column on."""
            if figure_index == len(figures) or column_index == len(self.columns):
                return _COST_OF_NO_COLUMN * (len(figures) - figure_index), ()
            figure, column = figures[figure_index], self.columns[column_index]
            cost, pairs = best(figure_index + 1, column_index + 1)
            cost_without, pairs_without = best(figure_index + 1, column_index)
            return min(
                (cost + self._distance(figure, column), ((column, figure), *pairs)),
                (cost_without + _COST_OF_NO_COLUMN, pairs_without),
                best(figure_index, column_index + 1),
                key=lambda choice: choice[0],
            )

        return dict(best(0, 0)[1])

    def _distance(self, figure: Figure, column: Column) -> float:
        gap = max(0, -column.box.horizontal_overlap(figure.box)) / figure.box.height
        # As in `VAT 20%`.
        has_short_label = figure.is_percent and len(figure.before) < 10
        if not figure.stands_alone and not has_short_label:
            # A number at the end of a description is a figure only if it is right under a heading.
            return float("inf") if gap else _COST_OF_NO_COLUMN / 2
        if (
            self.is_of_items
            and column is self.columns[-1]
            and figure.box.left > column.box.left
            and figure.looks_like_money
        ):
            gap = min(gap, _COST_OF_NO_COLUMN - 1)  # The last column may be wide.
        # Among columns that it overlaps, a figure prefers the one with the same right edge.
        misalignment = abs(column.box.right - figure.box.right) / figure.box.height
        return float("inf") if gap > self.max_gap else gap + misalignment / 100
