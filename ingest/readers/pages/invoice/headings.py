"""Recognises the headings of a table, and assigns a row's figures to their columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import SUMS, Role, role_of_column
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.pages.words import Box, Word

_MAX_HEADING_ROWS = 4
_MAX_COLUMNS = 40
# How far a figure may stand from its heading, in heights of a line.
_MAX_DISTANCE = 8
_ITEM_ROLES = frozenset([Role.DESCRIPTION, Role.SKU, Role.QUANTITY, Role.POSITION])
_TAX_ROLES = frozenset([Role.TAX, Role.TAX_RATE, Role.TAX_AMOUNT])
_SUMMARY_ROLES = SUMS | _TAX_ROLES | {Role.DUE, Role.PAID, Role.DISCOUNT, Role.CHARGE}


@dataclass(frozen=True, eq=False)
class Column:
    label: Label
    role: Role
    box: Box

    @classmethod
    def of(cls, text: str, box: Box) -> "Column":
        label = read_label(text)
        return cls(label, role_of_column(label), box)


@dataclass(frozen=True, eq=False)
class Heading:
    """The headings of a table's columns, from left to right. They may take several rows."""

    columns: Sequence[Column]
    rows: Sequence[Row]

    @property
    def roles(self) -> list[Role]:
        return [column.role for column in self.columns]

    @property
    def has_prices(self) -> bool:
        return Role.QUANTITY in self.roles or Role.PRICE in self.roles

    @property
    def is_of_items(self) -> bool:
        roles = set(self.roles)
        if roles & _TAX_ROLES and not roles & {Role.DESCRIPTION, Role.QUANTITY} and not self._has_true_price:
            return False
        return bool(roles & _ITEM_ROLES and roles & {*SUMS, Role.PRICE}) or bool(roles & SUMS and self._has_true_price)

    @property
    def is_of_totals(self) -> bool:
        """Whether this heads a summary of taxes, or totals that stand side by side."""
        summary = [each for each in self.columns if each.role in _SUMMARY_ROLES or each.label.has_only(Tag.RATE)]
        return len(summary) > 1 and not self._has_true_price and Role.QUANTITY not in self.roles

    @property
    def _has_true_price(self) -> bool:
        return any(column.role is Role.PRICE and column.label.has(Tag.PRICE) for column in self.columns)

    def with_role(self, *roles: Role) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    def column_of(self, box: Box) -> Column:
        """Return the column that text belongs to. Text runs to the right, so its start counts most."""
        start = box._replace(right=min(box.right, box.left + 4 * box.height))
        return max(self.columns, key=lambda column: column.box.horizontal_overlap(start))

    def assign(self, figures: Sequence[Figure], stands_alone: Callable[[Figure], bool]) -> dict[Column, Figure]:
        """Give each figure a column of its own, keeping their order and the sum of their distances smallest.

        The nearest heading alone would be wrong where headings are aligned left and figures right.
        """
        figures = figures[-_MAX_COLUMNS:]

        @cache
        def best(figure_index: int, column_index: int) -> tuple[float, tuple[tuple[Column, Figure], ...]]:
            if figure_index == len(figures) or column_index == len(self.columns):
                return _MAX_DISTANCE * (len(figures) - figure_index), ()
            figure, column = figures[figure_index], self.columns[column_index]
            cost, pairs = best(figure_index + 1, column_index + 1)
            cost_without, pairs_without = best(figure_index + 1, column_index)
            return min(
                (cost + _distance(figure, column, stands_alone(figure)), ((column, figure), *pairs)),
                (cost_without + _MAX_DISTANCE, pairs_without),
                best(figure_index, column_index + 1),
                key=lambda choice: choice[0],
            )

        return dict(best(0, 0)[1])


def _distance(figure: Figure, column: Column, stands_alone: bool) -> float:
    gap = max(0, -column.box.horizontal_overlap(figure.box)) / figure.box.height
    if not stands_alone:
        # A number at the end of a description is a figure only if it is right under a heading.
        return float("inf") if gap else _MAX_DISTANCE / 2
    return gap + abs(column.box.right - figure.box.right) / figure.box.height / 100


def find_headings(rows: Sequence[Row], figures: Figures) -> dict[int, Heading]:
    """Return the headings of all tables of items or totals, by the index of their first row."""
    headings, index = {}, 0
    while index < len(rows):
        if heading := _heading_at(rows, index, figures):
            headings[index] = heading
        index += len(heading.rows) if heading else 1
    return headings


def _heading_at(rows: Sequence[Row], index: int, figures: Figures) -> Heading | None:
    band: dict[Row, list[Cell]] = {}
    for row in rows[index : index + _MAX_HEADING_ROWS]:
        if band and (rows[row.index - 1].gap_to(row) > 0.5 or any(map(stands_alone, figures.in_row(row)))):
            break
        if not (cells := _heading_cells(row, figures)):
            break
        band[row] = cells
    if not 1 < sum(map(len, band.values())) <= _MAX_COLUMNS:
        return None
    heading = Heading(_stack(list(band.values())), list(band))
    body = rows[index + len(band) : index + len(band) + 5]
    if sample := next((row for row in body if any(map(stands_alone, figures.in_row(row)))), None):
        heading = replace(heading, columns=[part for each in heading.columns for part in _split(each, band, sample)])
    return _with_quantity(heading) if heading.is_of_items or heading.is_of_totals else None


def _heading_cells(row: Row, figures: Figures) -> list[Cell]:
    """Return the cells that could be headings. A label that has its figure beside it is none."""
    cells: list[Cell] = []
    for cell in row.cells:
        found = figures.in_cell(cell)
        if any(figure.looks_like_money or (stands_alone(figure) and not figure.is_percent) for figure in found):
            del cells[-1:]
        elif len(cell.words) <= 8:
            cells.append(cell)
    labels = [read_label(cell.text) for cell in cells]
    known = sum(len(label.terms) >= label.unknown_words for label in labels)
    return cells if 2 * known >= len(labels) else []


def stands_alone(figure: Figure) -> bool:
    """Return whether the figure is no part of a sentence or a description. It may have a unit."""
    has_words_before = re.search(r"[^\W\d]{2}", re.sub(r"[0-9] ?[^\W\d]{1,5}\.?(?= |$)", "", figure.before))
    return not has_words_before and len(re.findall(r"[^\W\d]", figure.after)) <= 10


def _stack(band: list[list[Cell]]) -> list[Column]:
    """Join the cells that stand above each other. A cell above several columns counts for each of them."""
    stacks: list[tuple[Box, dict[int, Cell]]] = []
    by_width = sorted(
        ((level, cell) for level, cells in enumerate(band) for cell in cells), key=lambda x: x[1].box.width
    )
    for level, cell in by_width:
        touched = [
            i for i, (box, cells) in enumerate(stacks) if box.horizontal_overlap(cell.box) > 0 and level not in cells
        ]
        if not touched:
            stacks.append((cell.box, {level: cell}))
        for i in touched:
            box, cells = stacks[i]
            stacks[i] = (Box.around([box, cell.box]) if len(touched) == 1 else box, cells | {level: cell})
    columns = [Column.of(" ".join(cells[level].text for level in sorted(cells)), box) for box, cells in stacks]
    return sorted(columns, key=lambda column: column.box.center_x)


def _split(column: Column, band: dict[Row, list[Cell]], sample: Row) -> list[Column]:
    """Split headings that stand so close that they look like one, such as `Qty Price`, by the cells below them."""
    below = [
        cell for cell in sample.cells if re.search(r"\w", cell.text) and cell.box.horizontal_overlap(column.box) > 0
    ]
    if len(below) < 2:
        return [column]
    words: dict[Cell, list[Word]] = {}
    for word in (word for cells in band.values() for cell in cells for word in cell.words):
        if column.box.left <= word.box.center_x <= column.box.right:
            words.setdefault(max(below, key=lambda cell: cell.box.horizontal_overlap(word.box)), []).append(word)
    cells = [Cell(words[cell], sample.page) for cell in below if cell in words]
    parts = [Column.of(cell.text, cell.box) for cell in cells]
    return parts if parts and all(part.role is not Role.UNKNOWN for part in parts) else [column]


def _with_quantity(heading: Heading) -> Heading:
    """Read `Amount` as the quantity in `Amount | Price | Total`."""
    roles = heading.roles
    if Role.QUANTITY in roles or Role.PRICE not in roles or SUMS.isdisjoint(roles[roles.index(Role.PRICE) :]):
        return heading
    columns = [
        replace(column, role=Role.QUANTITY)
        if index < roles.index(Role.PRICE) and column.label.has_only(Tag.AMOUNT)
        else column
        for index, column in enumerate(heading.columns)
    ]
    return replace(heading, columns=columns)
