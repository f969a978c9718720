"""Reads what a row says about a tax rate, and joins what several rows say about the same one."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import permutations

from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.roles import ADJUSTMENT_ROLES, Role
from ingest.readers.pages.invoice.table.headings import Column
from ingest.readers.pages.invoice.table.lines import MAX_TAX_RATE
from ingest.readers.pages.invoice.table.pricing import tax_on
from ingest.readers.pages.invoice.totals.phrases import Phrase
from ingest.readers.pages.invoice.totals.stated import Stated, TaxRow
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import add_up

# These columns of a rate's row are about the invoice as a whole.
NOT_OF_A_RATE = ADJUSTMENT_ROLES | {Role.DUE, Role.PAID, Role.WITHHELD}
_MAX_FIGURES = 6


def find_rate(phrase: Phrase, columns: dict[Column, Figure]) -> Figure | None:
    """Return the tax rate of a row under headings. It need not have a percent sign."""
    if not (phrase.label.has(Tag.TAX) or any(each.label.has(Tag.TAX, Tag.RATE, Tag.BASE) for each in columns)):
        return None

    def is_rate(column: Column, figure: Figure) -> bool:
        if column.role in NOT_OF_A_RATE or column.percent:
            return False
        if figure.is_percent or column.label.has(Tag.PERCENT, Tag.RATE):
            return True
        others = [each for each in phrase.numbers if each is not figure]
        return (
            column.role is Role.TAX
            and 0 < figure.value <= MAX_TAX_RATE
            and is_consistent(read_tax_row(phrase, figure, others))
        )

    candidates = [figure for column, figure in columns.items() if is_rate(column, figure)]
    candidates += [each for each in phrase.figures if each.is_percent and each not in columns.values()]
    return next((each for each in candidates if 0 <= each.value <= MAX_TAX_RATE), None)


def read_tax_row(
    phrase: Phrase, rate: Figure, numbers: Sequence[Figure], roles: dict[Role, Figure] | None = None
) -> TaxRow:
    """Tell the tax from its base and from their sum.

    Headings vary so much that arithmetic decides. Only where it cannot, the `roles` of the columns or the order do.
    """
    row, roles, numbers = TaxRow(rate, phrase.label, phrase.row), roles or {}, numbers[-_MAX_FIGURES:]
    base, gross = roles.get(Role.NET), roles.get(Role.GROSS)
    pairs = list(permutations(sorted(numbers, key=lambda each: each is not base), 2))
    for whole, amount in pairs:
        if is_consistent(found := replace(row, base=whole, amount=amount)):
            later = (each for each in numbers if each is not amount and each.box.left > whole.box.left)
            return replace(
                found, gross=gross or next((each for each in later if abs(each.value) >= abs(whole.value)), None)
            )
    for whole, amount in pairs:
        if is_consistent(found := replace(row, gross=whole, amount=amount)):
            return replace(found, base=None if base is whole else base)
    if not roles:
        return replace(row, amount=numbers[-1] if numbers else None, base=numbers[-2] if numbers[1:] else None)
    tax = roles.get(Role.TAX_AMOUNT) or roles.get(Role.TAX) or (roles.get(Role.TOTAL) if rate.value else None)
    return replace(row, amount=tax, base=base, gross=gross)


def is_consistent(row: TaxRow) -> bool:
    """Return whether the row's tax is about its rate of its base. The checker is stricter."""
    whole = row.base or row.gross
    if not (whole and whole.value and row.amount):
        return False
    expected = tax_on(abs(whole.value), row.rate.value, is_included=not row.base)
    return abs(expected - abs(row.amount.value)) <= max(Decimal("0.02"), min(expected / 200, Decimal(1)))


def merge_tax_rows(rows: Sequence[TaxRow], stated: Sequence[Stated]) -> list[TaxRow]:
    """Join what is said about one rate in several places, such as a summary of taxes and the totals."""
    merged: list[TaxRow] = []
    for row in rows:
        if same := next((each for each in merged if _is_same_tax(each, row)), None):
            joined = replace(
                same, amount=same.amount or row.amount, base=same.base or row.base, gross=same.gross or row.gross
            )
            merged[merged.index(same)] = joined
        else:
            merged.append(row)
    # `Net at 19%` in a row of its own is that rate's base.
    bases = {each.percent.value: each.figure for each in stated if each.role is Role.NET and each.percent}
    merged = [replace(row, base=row.base or bases.get(row.rate.value)) for row in merged]
    return [row for row in merged if not _is_sum_of_others(row, merged)]


def _is_same_tax(first: TaxRow, second: TaxRow) -> bool:
    # Two taxes may have one rate and one amount, like India's CGST and SGST. They stand together, and differ in name.
    if (
        second.row.index - first.row.index == 1
        and first.label.text != second.label.text
        and first.amount
        and second.amount
    ):
        return False
    pairs = [(getattr(first, name), getattr(second, name)) for name in ("rate", "amount", "base", "gross")]
    return all(abs(one.value) == abs(other.value) for one, other in pairs if one and other)


def _is_sum_of_others(row: TaxRow, rows: Sequence[TaxRow]) -> bool:
    """Return whether the row gives a rate's tax, which others break down by the kind of goods."""
    parts = [
        each.amount.value for each in rows if each is not row and each.amount and each.rate.value == row.rate.value
    ]
    return bool(row.amount and row.amount.value and len(parts) > 1 and add_up(parts) == row.amount.value)
