"""Recognises the headings of a table, and assigns a row's figures to their columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import SUMS, Role, role_in_totals, role_of_column
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.pages.words import Box, Word

_MAX_HEADING_ROWS = 8
_MAX_COLUMNS = 40
# How far a figure may stand from its heading, in heights of a line.
_MAX_DISTANCE = 8
# A heading may have a footnote, or say `per 100`.
_DIGITS_OF_A_VALUE = re.compile(r"(?<![0-9])(?!10{1,3}(?![0-9.,/-]))[0-9][0-9.,/-]")
_ITEM_ROLES = frozenset([Role.DESCRIPTION, Role.SKU, Role.QUANTITY, Role.POSITION])
_TAX_ROLES = frozenset([Role.TAX, Role.TAX_RATE, Role.TAX_AMOUNT])
_SUMMARY_ROLES = SUMS | _TAX_ROLES | {Role.DUE, Role.PAID, Role.DISCOUNT, Role.CHARGE}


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
    rows: Sequence[Row]
    # Those of the rows' cells that are headings. Totals or remarks may stand beside them.
    cells: Sequence[Cell] = ()

    @property
    def roles(self) -> list[Role]:
        return [column.role for column in self.columns]

    @property
    def has_prices(self) -> bool:
        return Role.QUANTITY in self.roles or Role.PRICE in self.roles

    @property
    def is_of_items(self) -> bool:
        roles = set(self.roles)
        is_about_tax = self.roles[0] in _TAX_ROLES or (roles & _TAX_ROLES and Role.DESCRIPTION not in roles)
        if is_about_tax and Role.QUANTITY not in roles and not self.has_true_price:
            return False
        return bool(roles & _ITEM_ROLES and roles & {*SUMS, Role.PRICE}) or bool(roles & SUMS and self.has_true_price)

    @property
    def is_of_totals(self) -> bool:
        """Whether this heads a summary of taxes, or totals that stand side by side."""
        named = (each for each in self.columns if each.label.terms)
        summary = [each for each in named if each.role in _SUMMARY_ROLES or each.label.has_only(Tag.RATE)]
        return (
            len(summary) > 1
            and any(each.role is not Role.TAX_RATE for each in summary)
            and Role.QUANTITY not in self.roles
        )

    @property
    def has_true_price(self) -> bool:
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
        gap = rows[row.index - 1].gap_to(row) if band else 0
        cells = _heading_cells(row, figures)
        max_gap = 1.3 if len(cells) > 1 and all(read_label(cell.text).is_understood for cell in cells) else 0.7
        if sum(map(len, band.values())) == 1:
            max_gap = 0.4  # A single cell further above is the table's title.
        if band and (gap > max_gap or any(stands_alone(each) and not each.is_percent for each in figures.in_row(row))):
            break
        # Rows that overlap are parts of headings that are centred vertically, whatever they say.
        if not cells or (gap >= 0 and not _are_mostly_known(cells)):
            break
        band[row] = cells
    if not 1 < sum(map(len, band.values())) <= _MAX_COLUMNS:
        return None
    columns = _stack(list(band.values()), figures)
    body = rows[index + len(band) : index + len(band) + 5]
    if sample := next((row for row in body if any(map(stands_alone, figures.in_row(row)))), None):
        columns = [part for each in columns for part in _split(each, band, sample)]
    columns = _with_amount(columns)
    heading = _with_quantity(Heading(columns, list(band), [cell for cells in band.values() for cell in cells]))
    has_figures = any(each.looks_like_money for each in figures.in_row(rows[index]))
    return heading if heading.is_of_totals or (heading.is_of_items and not has_figures) else None


def _are_mostly_known(cells: list[Cell]) -> bool:
    labels = [read_label(cell.text) for cell in cells]
    return 2 * sum(len(label.terms) >= label.unknown_words for label in labels) >= len(labels)


def _heading_cells(row: Row, figures: Figures) -> list[Cell]:
    """Return the cells that could be headings. Beside them may be labels with values, but no other figures."""
    cells: list[Cell] = []
    for cell in row.cells:
        found = figures.in_cell(cell)
        if any(map(stands_alone, found)) and not read_label(cell.text).has(Tag.TAX):
            if not cells or not (
                cells[-1].text.endswith(":") or role_in_totals(read_label(cells[-1].text)) is not Role.UNKNOWN
            ):
                return []
            cells.pop()
        elif cells and cells[-1].text.endswith(":") and cell.text[0].isdigit():
            cells.pop()
        elif len(cell.words) <= 8 and (
            not _DIGITS_OF_A_VALUE.search(cell.text) or any(each.is_percent for each in found)
        ):
            cells.append(cell)
    return cells


def stands_alone(figure: Figure) -> bool:
    """Return whether the figure is no part of a sentence or a description. It may have a unit."""
    has_words_before = re.search(r"[^\W\d]{2}", re.sub(r"[0-9] ?[^\W\d]{1,5}\.?(?= |$)", "", figure.before))
    # `/ 100` and `per 100` belong to the price before them.
    return not has_words_before and not figure.before.endswith("/") and len(re.findall(r"[^\W\d]", figure.after)) <= 10


def _stack(band: list[list[Cell]], figures: Figures) -> list[Column]:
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
    columns = []
    for box, cells in stacks:
        percent = next((each for cell in cells.values() for each in figures.in_cell(cell) if each.is_percent), None)
        columns.append(Column.of(" ".join(cells[level].text for level in sorted(cells)), box, percent))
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


def _with_amount(columns: list[Column]) -> list[Column]:
    """Find the amounts under another heading: `Description | Fee`, or `Unit price | Price`."""
    roles = {each.role for each in columns}
    if Role.DESCRIPTION in roles and roles.isdisjoint(SUMS):
        columns = [replace(each, role=Role.TOTAL) if each.role in (Role.CHARGE, Role.DUE) else each for each in columns]
    prices = [each for each in columns if each.role is Role.PRICE and each.label.has(Tag.PRICE)]
    if len(prices) < 2 or not prices[0].label.has(Tag.UNIT) or prices[-1].label.has(Tag.UNIT, Tag.PER, Tag.DISCOUNT):
        return columns
    last = prices[-1]
    later = [each.role for each in columns[columns.index(last) + 1 :] if each.role in SUMS | _TAX_ROLES]
    if later and later[0] in SUMS:
        return columns
    role = role_in_totals(read_label(f"total {last.label.text}"))
    return [replace(each, role=role if role in SUMS else Role.TOTAL) if each is last else each for each in columns]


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
