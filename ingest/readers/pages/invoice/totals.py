"""Collects the labelled amounts outside the table of items: subtotals, adjustments, taxes, the total and payments."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import permutations

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.headings import Column, Heading, stands_alone
from ingest.readers.pages.invoice.lines import MAX_TAX_RATE
from ingest.readers.pages.invoice.roles import ADJUSTMENTS, SUMS, Role, role_in_totals
from ingest.readers.pages.invoice.table import Item
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row, cells_above

_MAX_LABEL_WORDS = 9
_TAX_CODE = re.compile(r"(?:^|[ (])([A-H])(?:$|[ )=:])")


@dataclass(frozen=True, eq=False)
class Stated:
    """An amount that the document states, with the role that its label gives it."""

    figure: Figure
    label: Label
    role: Role
    row: Row
    # A percentage in the same row.
    percent: Figure | None = None

    @property
    def value(self) -> Decimal:
        return self.figure.value


@dataclass(frozen=True, eq=False)
class TaxRow:
    """What the document states about one tax rate."""

    rate: Figure
    label: Label
    row: Row
    amount: Figure | None = None
    base: Figure | None = None
    gross: Figure | None = None

    @property
    def code(self) -> str | None:
        """The letter by which the lines of a till receipt refer to the rate."""
        found = _TAX_CODE.search(self.row.text)
        return found[1] if found else None


@dataclass
class Totals:
    stated: list[Stated] = field(default_factory=list)
    taxes: list[TaxRow] = field(default_factory=list)

    def with_role(self, *roles: Role) -> list[Stated]:
        return [each for each in self.stated if each.role in roles]


@dataclass
class _Phrase:
    """A label and the figures that follow it in one row."""

    row: Row
    text: str = ""
    figures: list[Figure] = field(default_factory=list)

    @property
    def label(self) -> Label:
        return read_label(self.text.strip())

    @property
    def numbers(self) -> list[Figure]:
        return [each for each in self.figures if not each.is_percent]

    @property
    def percent(self) -> Figure | None:
        return next((each for each in reversed(self.figures) if each.is_percent), None)


def find_totals(rows: Sequence[Row], headings: dict[int, Heading], figures: Figures, items: Sequence[Item]) -> Totals:
    item_rows = {each.row.index for item in items for each in item.rows}
    heading_cells = {cell for heading in headings.values() for cell in heading.cells}
    has_cents = not items or all(item.main.amount and item.main.amount.looks_like_money for item in items)
    collector = _Collector(rows, figures, has_cents)
    table_end = max(item_rows, default=-1)
    for row in rows:
        if row.index == table_end:
            collector.start_table(items[-1].main.heading, row, is_of_items=True)
        if row.index not in item_rows:
            collector.add_row(
                replace(row, cells=[cell for cell in row.cells if cell not in heading_cells])
                if heading_cells.intersection(row.cells)
                else row
            )
        if heading := headings.get(row.index):
            collector.start_table(heading, heading.rows[-1], is_of_items=not heading.is_of_totals)
    stated = _without_remarks(_with_brought_forward(collector.totals.stated), min(item_rows, default=0), table_end)
    return _merge_tax_rows(Totals(stated, collector.totals.taxes))


def _with_brought_forward(stated: list[Stated]) -> list[Stated]:
    """Recognise a carried sum on the next page by its value, since its label may be unknown or mean freight too."""
    carried = {(each.row.page + 1, each.value) for each in stated if each.role is Role.CARRIED}
    is_open = (Role.UNKNOWN, Role.CHARGE)
    return [
        replace(each, role=Role.CARRIED) if each.role in is_open and (each.row.page, each.value) in carried else each
        for each in stated
    ]


class _Collector:
    """Reads rows one by one, beside their labels or under the last heading."""

    def __init__(self, rows: Sequence[Row], figures: Figures, has_cents: bool) -> None:
        self.rows, self.figures, self.has_cents = rows, figures, has_cents
        self.totals = Totals()
        self.heading: Heading | None = None
        self.last_row_of_table: Row | None = None
        self.is_of_items = False

    def start_table(self, heading: Heading, row: Row, is_of_items: bool) -> None:
        self.heading, self.last_row_of_table, self.is_of_items = heading, row, is_of_items

    def add_row(self, row: Row) -> None:
        for phrase in self._phrases(row):
            is_unlabelled = (
                len(phrase.numbers) == 1 and not phrase.label.tags - {Tag.PERCENT} and not phrase.label.unknown_words
            )
            if is_unlabelled:
                phrase.text = f"{self._label_beside(row, phrase.numbers[0])} {phrase.text}"
            if (columns := self._columns(phrase)) and self._add_by_columns(phrase, columns):
                continue
            if is_unlabelled and not phrase.label.tags - {Tag.PERCENT}:
                phrase.text = f"{self._label_above(row, phrase.numbers[0])} {phrase.text}"
            self._add_by_label(phrase)

    def _phrases(self, row: Row) -> Iterator[_Phrase]:
        """Split a row where a new label starts. Text further left than a complete label is not part of it."""
        phrase = _Phrase(row)
        for cell in row.cells:
            if _is_sentence(cell):
                continue
            found = [each for each in self.figures.in_cell(cell) if each.is_percent or self._may_be_money(each)]
            position = 0
            for figure in [*found, None]:
                text = (figure.before if figure else cell.text)[position:].strip()
                is_suffix = figure is None and bool(found)
                if is_suffix and role_in_totals(phrase.label) is not Role.UNKNOWN and read_label(text).unknown_words:
                    break  # A remark after a complete label and its amount.
                if not is_suffix and _starts_phrase(phrase, read_label(text), is_new_cell=not position):
                    if phrase.figures:
                        yield phrase
                    phrase = _Phrase(row)
                phrase.text += f" {text} %" if figure and figure.is_percent else f" {text}"
                if figure:
                    phrase.figures.append(figure)
                    position = len(cell.text) - len(figure.after)
        if phrase.figures:
            yield phrase

    def _may_be_money(self, figure: Figure) -> bool:
        has_unit = re.match(r"[^\W\d]{2}", figure.after) and not figure.currency
        if figure.looks_like_money:
            return not (has_unit and stands_alone(figure) and not read_label(figure.after).has(Tag.TAX))
        return not has_unit and (stands_alone(figure) or (not self.has_cents and figure.before.endswith(":")))

    def _columns(self, phrase: _Phrase) -> dict[Column, Figure]:
        """Assign the figures to the last heading, if they stand close under it and have no label of their own."""
        if not self.heading or not self.last_row_of_table or self.last_row_of_table.gap_to(phrase.row) > 3:
            return {}
        alone = [each for each in phrase.figures if stands_alone(each) or each.is_percent]
        has_own_role = role_in_totals(phrase.label) is not Role.UNKNOWN
        if self.is_of_items:
            self.last_row_of_table = phrase.row
            has_own_role = True
        if has_own_role and sum(not each.is_percent for each in alone) < 2:
            return {}
        columns = self.heading.assign(alone, lambda _: True)
        if columns:
            self.last_row_of_table = phrase.row
        return columns

    def _add_by_columns(self, phrase: _Phrase, columns: dict[Column, Figure]) -> bool:
        """Add a row of a summary of taxes, or totals side by side. Return False if the headings do not fit it."""
        role = role_in_totals(phrase.label)
        amounts = {column: figure for column, figure in columns.items() if not figure.is_percent}
        is_of_taxes = not self.is_of_items and any(column.role is Role.TAX_AMOUNT for column in amounts)
        if role in ADJUSTMENTS and not is_of_taxes:
            sums = [
                amounts[each]
                for wanted in (Role.NET, Role.TOTAL)
                for each in reversed(amounts)
                if each.role is wanted and not each.label.has(Tag.BASE)
            ]
            self.totals.stated += [Stated(each, phrase.label, role, phrase.row, phrase.percent) for each in sums[:1]]
            return bool(sums)
        if rate := _rate_in(columns, phrase):
            amounts = {column: figure for column, figure in amounts.items() if figure is not rate}
            own = {column: figure for column, figure in amounts.items() if column.role not in _NOT_OF_A_RATE}
            if not own:
                return False
            self.totals.taxes.append(_tax_row(phrase, rate, list(own.values()), own))
            amounts = {column: figure for column, figure in amounts.items() if column not in own}
        elif self.is_of_items and not any(column.role in (Role.TAX, Role.TAX_AMOUNT) for column in amounts):
            return False
        for column, figure in amounts.items():
            if figure.looks_like_money or not self.has_cents:
                self._add_under(column, figure, phrase.row)
        return True

    def _add_under(self, column: Column, figure: Figure, row: Row) -> None:
        role = column.role if column.role in SUMS | ADJUSTMENTS else role_in_totals(column.label)
        if role is Role.TOTAL and self.heading and self.heading.roles[0] is Role.PAID:
            role = Role.PAID  # The amounts in a list of payments.
        if role is Role.TAX and column.percent:
            self.totals.taxes.append(TaxRow(column.percent, column.label, row, amount=figure))
        elif column.role is not Role.QUANTITY and (
            figure.currency or column.percent or not column.label.has(Tag.PERCENT)
        ):
            self.totals.stated.append(Stated(figure, column.label, role, row, column.percent))

    def _add_by_label(self, phrase: _Phrase) -> None:
        numbers = [each for each in phrase.numbers if each.looks_like_money] or (
            [] if self.has_cents else phrase.numbers
        )
        label, rate = phrase.label, phrase.percent
        role = role_in_totals(label)
        if len(label.terms) + label.unknown_words > _MAX_LABEL_WORDS and role is not Role.TAX:
            return
        if rate and 0 <= rate.value <= MAX_TAX_RATE:
            tax_row = _tax_row(phrase, rate, numbers, {})
            is_unlabelled_tax = (
                role in (Role.UNKNOWN, Role.NET) and tax_row.amount and len(numbers) > 1 and _follows(tax_row)
            )
            if (role is Role.TAX and (numbers or label.unknown_words < 2)) or is_unlabelled_tax:
                self.totals.taxes.append(tax_row)
                return
            if role in SUMS and label.has(Tag.TAX) and label.has(Tag.WITH, Tag.CONTAINED):
                self.totals.taxes.append(TaxRow(rate, label, phrase.row))
        for figure in numbers:
            # Figures before the last one are details, such as what a discount was calculated from.
            if figure is numbers[-1] or role in SUMS:
                own_role = role if figure is numbers[-1] else Role.UNKNOWN
                self.totals.stated.append(Stated(figure, label, own_role, phrase.row, rate))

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


_NOT_OF_A_RATE = ADJUSTMENTS | {Role.DUE, Role.PAID, Role.WITHHELD}


def _is_sentence(cell: Cell) -> bool:
    """Return whether the cell is prose, such as the terms of payment. A sentence on included tax does count."""
    label = read_label(cell.text)
    if label.has(Tag.TAX) and label.has(Tag.CONTAINED, Tag.WITH):
        return False
    return len(cell.words) > 12 or label.unknown_words > 5 or (label.has(Tag.ASIDE) and len(cell.words) > 6)


def _starts_phrase(phrase: _Phrase, label: Label, is_new_cell: bool) -> bool:
    has_role = role_in_totals(label) is not Role.UNKNOWN
    if any(each.looks_like_money for each in phrase.figures):
        is_other_text = is_new_cell and label.unknown_words > 0 and len(label.text) > 3
        return has_role or label.has(Tag.WITH, Tag.CONTAINED) or is_other_text
    # A label may be spread over cells, as in `Total | incl. VAT`. Other text to its left is a remark.
    continues = label.starts_with(Tag.WITH, Tag.WITHOUT, Tag.NET, Tag.GROSS, Tag.TAX) or bool(phrase.percent)
    is_label = not phrase.label.unknown_words and not phrase.numbers and not re.search("[0-9]{3}", phrase.text)
    return is_new_cell and has_role and not (continues and is_label and role_in_totals(phrase.label) is not Role.ASIDE)


def _rate_in(columns: dict[Column, Figure], phrase: _Phrase) -> Figure | None:
    """Return the tax rate of a row under headings."""
    if not (phrase.label.has(Tag.TAX) or any(column.label.has(Tag.TAX, Tag.RATE, Tag.BASE) for column in columns)):
        return None
    candidates = [
        figure
        for column, figure in columns.items()
        if column.role not in _NOT_OF_A_RATE
        and not column.percent
        and (
            figure.is_percent
            or column.label.has(Tag.PERCENT, Tag.RATE)
            or (column.role is Role.TAX and _follows_from(figure, phrase))
        )
    ]
    candidates += [each for each in phrase.figures if each.is_percent and each not in columns.values()]
    return next((each for each in candidates if 0 <= each.value <= MAX_TAX_RATE), None)


def _follows_from(rate: Figure, phrase: _Phrase) -> bool:
    others = [each for each in phrase.numbers if each is not rate]
    return bool(rate.value) and len(others) > 1 and _follows(_tax_row(phrase, rate, others, {}))


def _tax_row(phrase: _Phrase, rate: Figure, numbers: list[Figure], columns: dict[Column, Figure]) -> TaxRow:
    """Tell the tax from its base and their sum: by arithmetic, since headings vary so much, or else by those."""
    row = TaxRow(rate, phrase.label, phrase.row)
    labelled_base = next((each for column, each in reversed(columns.items()) if column.role is Role.NET), None)
    numbers = numbers[-6:]
    for kind in ("base", "gross"):
        for whole, amount in permutations(sorted(numbers, key=lambda each: each is not labelled_base), 2):
            found = replace(row, amount=amount, **{kind: whole})
            if whole.value and _follows(found):
                sums = (each for each in numbers if each not in (whole, amount) and each.box.left > whole.box.left)
                labelled_sums = [each for column, each in columns.items() if column.role is Role.GROSS]
                gross = next(iter(labelled_sums), None) or next(
                    (each for each in sums if abs(each.value) >= abs(whole.value)), None
                )
                return (
                    replace(found, gross=gross)
                    if kind == "base"
                    else replace(found, base=labelled_base if labelled_base is not whole else None)
                )
    if not columns:
        return replace(row, amount=numbers[-1] if numbers else None, base=numbers[-2] if len(numbers) > 1 else None)
    by_role = {column.role: figure for column, figure in columns.items()}
    amount = by_role.get(Role.TAX_AMOUNT) or by_role.get(Role.TAX) or (by_role.get(Role.TOTAL) if rate.value else None)
    return replace(row, amount=amount, base=labelled_base, gross=by_role.get(Role.GROSS))


def _follows(row: TaxRow) -> bool:
    """Return whether the row's tax is about its rate. The checker is stricter."""
    rate = row.rate.value
    whole, share = (row.base, rate / 100) if row.base else (row.gross, rate / (100 + rate))
    if not whole or not row.amount:
        return False
    expected = abs(whole.value) * share
    return abs(expected - abs(row.amount.value)) <= max(Decimal("0.02"), min(expected / 200, Decimal(1)))


def _without_remarks(stated: list[Stated], table_start: int, table_end: int) -> list[Stated]:
    """Leave out the amounts in remarks and footers. A label with unknown words counts only among the totals."""

    def is_clear(each: Stated) -> bool:
        if table_start < each.row.index < table_end:
            return each.role is Role.CARRIED or (
                each.role in SUMS and each.label.has(Tag.TOTAL, Tag.SUBTOTAL) and stands_alone(each.figure)
            )
        ends_sentence = each.label.text[:1].islower() and bool(each.figure.before) and each.role is not Role.TAX
        return each.label.is_understood and each.role not in (Role.UNKNOWN, Role.ASIDE) and not ends_sentence

    clear = list(filter(is_clear, stated))
    below = [each for each in clear if each.row.index > table_end]
    ends = [each.row.index for each in below if each.role in (*SUMS, Role.DUE, Role.CHANGE)]

    def is_among_totals(each: Stated) -> bool:
        is_aligned = any(other.figure.box.horizontal_overlap(each.figure.box) > 0 for other in below[:50])
        is_close = each.row.index <= max(ends, default=0) + (0 if each.role is Role.UNKNOWN and each.label.text else 2)
        return (
            each.row.index > table_end
            and len(each.figure.after) < 4
            and ((is_aligned and is_close) or (not ends and each.role is not Role.UNKNOWN))
        )

    kept = set(clear)
    return [each for each in stated if each.role is not Role.ASIDE and (each in kept or is_among_totals(each))]


def _merge_tax_rows(totals: Totals) -> Totals:
    """Join what is said about one rate in several places, such as a summary and the totals."""
    merged: list[TaxRow] = []
    for row in totals.taxes:
        same = next((index for index, each in enumerate(merged[:50]) if _is_same_tax(each, row)), None)
        if same is None:
            merged.append(row)
        else:
            first = merged[same]
            merged[same] = replace(
                first, amount=first.amount or row.amount, base=first.base or row.base, gross=first.gross or row.gross
            )
    # `Net at 19%` in a row of its own is that rate's base.
    for stated in totals.with_role(Role.NET):
        for index, row in enumerate(merged[:50]):
            if stated.percent and stated.percent.value == row.rate.value and not row.base:
                merged[index] = replace(row, base=stated.figure)
    return Totals(totals.stated, merged)


def _is_same_tax(first: TaxRow, second: TaxRow) -> bool:
    pairs = [
        (first.rate, second.rate),
        (first.amount, second.amount),
        (first.base, second.base),
        (first.gross, second.gross),
    ]
    # Two taxes may have one rate and one amount, like India's CGST and SGST. They stand together, and differ in name.
    are_twins = (
        second.row.index - first.row.index == 1
        and first.label.text != second.label.text
        and bool(first.amount and second.amount)
    )
    return not are_twins and all(abs(one.value) == abs(other.value) for one, other in pairs if one and other)
