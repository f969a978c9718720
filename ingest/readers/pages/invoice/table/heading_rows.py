"""Finds the rows that are the headings of tables, and works out their columns."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ingest.readers.pages.invoice.figures import Figures
from ingest.readers.pages.invoice.roles import SUM_ROLES, TAX_ROLES, Role, role_in_totals
from ingest.readers.pages.invoice.table.headings import MAX_COLUMNS, Column, Heading
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.pages.words import Box, Word

_MAX_HEADING_ROWS = 8
_MAX_HEADING_WORDS = 8
# A heading has no numbers, except for a footnote's digit or `per 100`.
_DIGITS_OF_A_VALUE = re.compile(r"(?<![0-9])(?!10{1,3}(?![0-9.,/-]))[0-9][0-9.,/-]")

# The rows of one heading, each with those of its cells that are headings.
_Band = dict[Row, list[Cell]]


def find_headings(rows: Sequence[Row], figures: Figures) -> dict[int, Heading]:
    """Return the headings of all tables of items or totals, by the index of their first row."""
    headings, index = {}, 0
    while index < len(rows):
        if heading := _heading_at(rows, index, figures):
            headings[index] = heading
        index += len(heading.rows) if heading else 1
    return headings


def _heading_at(rows: Sequence[Row], index: int, figures: Figures) -> Heading | None:
    band = _band_at(rows, index, figures)
    cells = [cell for cells in band.values() for cell in cells]
    if not 1 < len(cells) <= MAX_COLUMNS:
        return None
    columns = _stack(band, figures)
    body = rows[index + len(band) : index + len(band) + 5]
    if sample := next((row for row in body if any(each.stands_alone for each in figures.in_row(row))), None):
        columns = [part for column in columns for part in _split(column, cells, sample, figures)]
    heading = Heading(_with_quantity(_with_amount(_with_fee(columns))), list(band), cells)
    has_amounts_beside = any(each.looks_like_money for each in figures.in_row(rows[index]))
    return heading if heading.is_of_totals or (heading.is_of_items and not has_amounts_beside) else None


def _band_at(rows: Sequence[Row], index: int, figures: Figures) -> _Band:
    """Collect the rows from this one on that stand close together, and consist of labels."""
    band: _Band = {}
    for row in rows[index : index + _MAX_HEADING_ROWS]:
        cells = _heading_cells(row, figures)
        labels = [read_label(cell.text) for cell in cells]
        gap = rows[row.index - 1].gap_to(row) if band else 0
        if sum(map(len, band.values())) == 1:
            max_gap = 0.4  # A single cell that is further above is the table's title.
        else:
            max_gap = 1.3 if len(labels) > 1 and all(label.is_understood for label in labels) else 0.7
        has_values = any(each.stands_alone and not each.is_percent for each in figures.in_row(row))
        is_known = 2 * sum(len(label.terms) >= label.unknown_words for label in labels) >= len(labels)
        # A label with its value, such as the date in the row above.
        is_field = len(cells) == 1 and len(row.cells) > 1 and bool(re.search("[0-9]", row.text)) and gap >= 0
        # Rows that overlap are parts of headings that are centred vertically, whatever they say.
        if not cells or is_field or (band and (gap > max_gap or has_values)) or not (is_known or gap < 0):
            break
        band[row] = cells
    return band


def _heading_cells(row: Row, figures: Figures) -> list[Cell]:
    """Return the cells that could be headings. Beside them may be labels with values, but no other figures."""
    cells: list[Cell] = []
    for cell in row.cells:
        found = figures.in_cell(cell)
        previous = read_label(cells[-1].text if cells else "")
        if previous.text.endswith(":") and cell.text[0].isdigit():
            cells.pop()
        elif any(each.stands_alone for each in found) and not read_label(cell.text).has(Tag.TAX):
            if not previous.text.endswith(":") and role_in_totals(previous) is Role.UNKNOWN:
                return []
            cells.pop()
        elif len(cell.words) <= _MAX_HEADING_WORDS:
            has_value = _DIGITS_OF_A_VALUE.search(cell.text) and not any(each.is_percent for each in found)
            cells += [] if has_value else [cell]
    return cells


def _stack(band: _Band, figures: Figures) -> list[Column]:
    """Join the cells that stand above each other. A cell above several columns counts for each of them."""
    stacks: list[tuple[Box, dict[int, Cell]]] = []
    placed = [(row.index, cell) for row, cells in band.items() for cell in cells]
    for level, cell in sorted(placed, key=lambda each: each[1].box.width):
        touched = [
            index
            for index, (box, stacked) in enumerate(stacks)
            if box.horizontal_overlap(cell.box) > 0 and level not in stacked
        ]
        if not touched:
            stacks.append((cell.box, {level: cell}))
        for index in touched:
            box, stacked = stacks[index]
            stacks[index] = (Box.around([box, cell.box]) if len(touched) == 1 else box, stacked | {level: cell})
    columns = []
    for box, stacked in sorted(stacks, key=lambda stack: stack[0].center_x):
        cells = [stacked[level] for level in sorted(stacked)]
        percent = next((each for cell in cells for each in figures.in_cell(cell) if each.is_percent), None)
        columns.append(Column.of(" ".join(cell.text for cell in cells), box, percent))
    return columns


def _split(column: Column, cells: list[Cell], sample: Row, figures: Figures) -> list[Column]:
    """Split headings that stand so close that they look like one, such as `Qty Price`, by the values below them."""
    values = [each.box for each in figures.in_row(sample) if each.stands_alone]
    texts = (cell for cell in sample.cells if not any(each.stands_alone for each in figures.in_cell(cell)))
    values += [cell.box for cell in texts if re.search(r"\w", cell.text)]
    below = sorted(box for box in values if box.horizontal_overlap(column.box) > 0)
    if len(below) < 2:
        return [column]
    words: dict[Box, list[Word]] = {box: [] for box in below}
    for word in (word for cell in cells for word in cell.words):
        if column.box.left <= word.box.center_x <= column.box.right:
            words[max(below, key=word.box.horizontal_overlap)].append(word)
    parts = [Cell(each, sample.page) for each in words.values() if each]
    columns = [Column.of(part.text, part.box, column.percent if "%" in part.text else None) for part in parts]
    return columns if columns and all(each.role is not Role.UNKNOWN for each in columns) else [column]


def _with_fee(columns: list[Column]) -> list[Column]:
    """Read `Fee` as the amount in `Description | Fee`, and as the price in `Hours | Fee | Total`."""
    roles = {each.role for each in columns}
    if Role.DESCRIPTION in roles and roles.isdisjoint([*SUM_ROLES, Role.PRICE]):
        return _with_role(columns, [each for each in columns if each.role in (Role.CHARGE, Role.DUE)], Role.TOTAL)
    if Role.QUANTITY in roles and Role.PRICE not in roles:
        return _with_role(columns, [each for each in columns if each.role is Role.CHARGE], Role.PRICE)
    return columns


def _with_amount(columns: list[Column]) -> list[Column]:
    """Read `Price` as the amount in `Unit price | Price`, unless a column of amounts follows directly."""
    prices = [each for each in columns if each.role is Role.PRICE and each.label.has(Tag.PRICE)]
    if len(prices) < 2 or not prices[0].label.has(Tag.UNIT) or prices[-1].label.has(Tag.UNIT, Tag.PER, Tag.DISCOUNT):
        return columns
    later = [each.role for each in columns[columns.index(prices[-1]) + 1 :] if each.role in SUM_ROLES | TAX_ROLES]
    if later and later[0] in SUM_ROLES:
        return columns
    role = role_in_totals(read_label(f"total {prices[-1].label.text}"))
    return _with_role(columns, prices[-1:], role if role in SUM_ROLES else Role.TOTAL)


def _with_quantity(columns: list[Column]) -> list[Column]:
    """Read `Amount` as the quantity in `Amount | Price | Total`."""
    roles = [each.role for each in columns]
    if Role.QUANTITY in roles or Role.PRICE not in roles or SUM_ROLES.isdisjoint(roles[roles.index(Role.PRICE) :]):
        return columns
    amounts = [each for each in columns[: roles.index(Role.PRICE)] if each.label.has_only(Tag.AMOUNT)]
    return _with_role(columns, amounts, Role.QUANTITY)


def _with_role(columns: list[Column], chosen: list[Column], role: Role) -> list[Column]:
    return [replace(each, role=role) if each in chosen else each for each in columns]
