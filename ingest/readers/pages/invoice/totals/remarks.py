"""Tells the amounts of the totals from those in remarks and footers, which the checker need not account for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ingest.readers.pages.invoice.currency_marks import currency_named_in
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role
from ingest.readers.pages.invoice.totals.stated import Stated
from ingest.readers.pages.invoice.vocabulary import Tag
from ingest.readers.pages.layout import Row


def without_remarks(stated: Sequence[Stated], table: Sequence[Row]) -> list[Stated]:
    """Keep the amounts whose label is clear, and all that stand among the totals. `table` has the items' rows."""
    stated = _in_main_currency(_with_brought_forward([each for each in stated if each.role is not Role.ASIDE]))
    items = range(table[0].index, table[-1].index + 1) if table else range(0)
    kept = {each for each in stated if _is_clear(each, items)}
    below = [each for each in stated if each.row.index >= items.stop]
    column = [each for each in below if each in kept]
    end = max((each.row.index for each in column if each.role in SUM_ROLES | {Role.DUE, Role.CHANGE}), default=None)
    last_row = table[-1] if table else None
    for each in below:
        is_aligned = any(other.figure.box.horizontal_overlap(each.figure.box) > 0 for other in column[:50])
        follows_closely = last_row is not None and last_row.gap_to(each.row) < 2
        if each.role is not Role.UNKNOWN:
            is_among_totals = end is None or (is_aligned and (each.row.index <= end or follows_closely))
        else:
            # Some layouts end with the total in large letters, and no label.
            is_bare_total = follows_closely and not each.label.text and each.figure.currency
            # Below the last label that we know, the totals may go on under labels that we do not.
            goes_on = follows_closely and each.figure.stands_alone and each.figure.looks_like_money
            is_among_totals = bool(is_bare_total) or (is_aligned and (each.row.index <= (end or 0) or goes_on))
        if each in kept or (is_among_totals and len(each.figure.after) < 4):
            kept.add(each)
            last_row = each.row
    return [each for each in stated if each in kept]


def _is_clear(stated: Stated, table: range) -> bool:
    label, figure = stated.label, stated.figure
    if stated.row.index in table:
        is_subtotal = stated.role in SUM_ROLES and label.has(Tag.TOTAL, Tag.SUBTOTAL) and figure.stands_alone
        return is_subtotal or stated.role is Role.CARRIED
    ends_sentence = label.text[:1].islower() and bool(figure.before) and stated.role is not Role.TAX
    return (label.is_understood or stated.is_in_table) and stated.role is not Role.UNKNOWN and not ends_sentence


def _with_brought_forward(stated: list[Stated]) -> list[Stated]:
    """Recognise a carried sum on the next page by its value, since its label may be unknown, or mean freight too."""
    carried = {(each.row.page + 1, each.value) for each in stated if each.role is Role.CARRIED}
    return [
        replace(each, role=Role.CARRIED)
        if each.role in (Role.UNKNOWN, Role.CHARGE) and (each.row.page, each.value) in carried
        else each
        for each in stated
    ]


def _in_main_currency(stated: list[Stated]) -> list[Stated]:
    """Leave out amounts that are repeated in a second currency, as the tax must be for the seller's accounts."""
    currencies = [currency_named_in(f"{each.figure.currency} {each.label.text}") for each in stated]
    counts = Counter(filter(None, currencies)).most_common()
    # Of two that are named equally often, the invoice's own comes first.
    return [each for each, currency in zip(stated, currencies, strict=True) if not currency or currency == counts[0][0]]
