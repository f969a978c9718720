"""Tells the amounts of the totals from those in remarks and footers, which the checker need not account for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ingest.readers.pages.invoice.figures import currency_named_in
from ingest.readers.pages.invoice.roles import SUMS, Role
from ingest.readers.pages.invoice.totals.stated import Stated
from ingest.readers.pages.invoice.vocabulary import Tag


def without_remarks(stated: Sequence[Stated], table: range) -> list[Stated]:
    """Keep the amounts whose label is clear, and all that stand among the totals. `table` has the items' rows."""
    stated = _in_main_currency(_with_brought_forward([each for each in stated if each.role is not Role.ASIDE]))
    clear = {each for each in stated if _is_clear(each, table)}
    below = [each for each in stated if each.row.index >= table.stop]
    column = [each for each in below if each in clear]
    ends = [each.row.index for each in column if each.role in SUMS | {Role.DUE, Role.CHANGE}]
    kept, last = set(clear), None
    for each in below:
        is_aligned = any(other.figure.box.horizontal_overlap(each.figure.box) > 0 for other in column[:50])
        # Past the last clear total, the block goes on while its rows follow closely and their labels say something.
        goes_on = last and last.row.gap_to(each.row) < 2 and (each.role is not Role.UNKNOWN or not each.label.text)
        is_in_block = is_aligned and (each.row.index <= max(ends, default=0) or goes_on)
        if len(each.figure.after) < 4 and (is_in_block or (not ends and each.role is not Role.UNKNOWN)):
            kept.add(each)
        last = each if each in kept else last
    return [each for each in stated if each in kept]


def _is_clear(stated: Stated, table: range) -> bool:
    label, figure = stated.label, stated.figure
    if stated.row.index in table:
        is_subtotal = stated.role in SUMS and label.has(Tag.TOTAL, Tag.SUBTOTAL) and figure.stands_alone
        return is_subtotal or stated.role is Role.CARRIED
    ends_sentence = label.text[:1].islower() and bool(figure.before) and stated.role is not Role.TAX
    return label.is_understood and stated.role is not Role.UNKNOWN and not ends_sentence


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
