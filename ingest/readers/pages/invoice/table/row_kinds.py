"""Tells the rows of items from those of text, adjustments and totals, by what each row holds."""

from decimal import Decimal
from enum import Enum, auto

from ingest.readers.pages.invoice.figures import Figures
from ingest.readers.pages.invoice.roles import ADJUSTMENT_ROLES, ROLES_OF_TOTALS, SUM_ROLES, Role
from ingest.readers.pages.invoice.table.rows import TableRow
from ingest.readers.pages.invoice.vocabulary import Tag, read_label


class RowKind(Enum):
    # Has no amount.
    TEXT = auto()
    # A spare row of a template, whose formula gives 0.
    UNUSED = auto()
    # Has an amount, and a quantity or a price.
    PRICED = auto()
    # Has an amount alone, and so may be an item or one of the totals.
    BARE = auto()
    # A discount or a charge, for one item or for the whole invoice.
    ADJUSTMENT = auto()
    TOTAL = auto()


class RowClassifier:
    """Classifies a table's rows from the top down. It keeps their running sum, to recognise subtotals."""

    def __init__(self, figures: Figures) -> None:
        self._figures = figures
        self._sum = Decimal(0)
        self._earlier_sums: set[Decimal] = set()
        # The subtotals so far. A summary of the sections repeats them, right after a total.
        self._subtotals: set[Decimal] = set()
        # The total that the last row with an amount was, if it was one.
        self._last_total: TableRow | None = None
        self._last_counted: TableRow | None = None

    def classify(self, row: TableRow) -> RowKind:
        kind = self._kind(row)
        if kind in (RowKind.TEXT, RowKind.UNUSED):
            return kind
        if kind is RowKind.TOTAL:
            self._subtotals.add(row.value)
        else:
            self._earlier_sums.add(self._sum)
            self._sum += row.value
            self._last_counted = row
        self._last_total = row if kind is RowKind.TOTAL else None
        return kind

    def _kind(self, row: TableRow) -> RowKind:
        if row.amount and not row.value and not row.label_cell and not row.is_fully_priced:
            return RowKind.UNUSED
        if row.amount is None:
            return RowKind.TOTAL if self._is_total_beside_the_columns(row) else RowKind.TEXT
        # A row of totals may have figures under `Quantity` and `Price` too, but it names no goods.
        if row.is_fully_priced and (not _is_labelled_as_total(row) or _multiplies(row) or _names_goods(row)):
            return RowKind.PRICED
        if _is_labelled_as_total(row) or self._is_subtotal_by_value(row):
            return RowKind.TOTAL
        is_counted = any(each.stands_alone and not each.is_percent for each in row.with_role(Role.QUANTITY))
        if row.role in ADJUSTMENT_ROLES and not self._has_next_position(row) and not is_counted:
            return RowKind.ADJUSTMENT
        factors = [each for each in row.with_role(Role.QUANTITY, Role.PRICE) if each is not row.amount]
        if any(each.stands_alone and not each.is_percent for each in factors):
            return RowKind.PRICED
        if row.label.is_blank and row.value < 0 and any(each.is_percent for each in row.figures.values()):
            return RowKind.ADJUSTMENT
        return RowKind.BARE if self._has_amount_of_money(row) else RowKind.TEXT

    def _has_next_position(self, row: TableRow) -> bool:
        """Return whether the row goes on with the items' numbering, in ones or in tens."""
        earlier = self._last_counted.with_role(Role.POSITION) if self._last_counted else []
        return any(each.value - last.value in (1, 10) for each in row.with_role(Role.POSITION) for last in earlier)

    def _is_total_beside_the_columns(self, row: TableRow) -> bool:
        # A remark on an item's price may say `net` or `gross` too, so those words are not enough.
        names_sum = row.label.has(Tag.TOTAL, Tag.SUBTOTAL, Tag.AMOUNT, Tag.DUE, Tag.TAX, Tag.CARRIED)
        has_money = any(each.looks_like_money for each in self._figures.in_row(row.row))
        return row.role in ROLES_OF_TOTALS and row.label.is_understood and names_sum and has_money

    def _is_subtotal_by_value(self, row: TableRow) -> bool:
        """Return whether a row whose label leaves it open repeats the sum of rows above it."""
        if row.heading.has_prices and self._last_total and row.value in self._subtotals:
            return True
        is_first_on_page = bool(self._last_counted and self._last_counted.row.page < row.row.page)
        has_ended = self._last_total and self._last_total.role not in (Role.CARRIED, Role.SUBTOTAL)
        has_open_label = row.role in (Role.UNKNOWN, Role.CHARGE) and not row.with_role(Role.QUANTITY)
        may_be_carried = is_first_on_page and has_open_label and not has_ended
        has_no_text = not row.texts and len(row.figures) == 1 and row.heading.has_prices
        may_be_sum = may_be_carried or has_no_text or row.label.has(Tag.TOTAL, Tag.SUBTOTAL, Tag.CARRIED)
        return may_be_sum and self._sum - row.value in self._earlier_sums

    def _has_amount_of_money(self, row: TableRow) -> bool:
        """Return whether a row's only figure is money, and not a weight or the number of a page or a customer."""
        is_aside = row.role is Role.ASIDE and (
            (row.label.is_understood and row.label.has(Tag.ASIDE)) or not _names_goods(row)
        )
        if row.amount is None or is_aside:
            return False
        last = self._last_counted
        if last and not row.amount.stands_alone and last.row.gap_to(row.row) > 4:
            return False  # The end of a sentence in the footer.
        if row.amount.looks_like_money or not (last and last.amount and last.amount.looks_like_money):
            return row.amount.looks_like_money or row.amount.stands_alone
        # Spreadsheets leave out the cents of a whole amount.
        return row.amount.stands_alone and _names_goods(row) and last.row.gap_to(row.row) < 2


def _is_labelled_as_total(row: TableRow) -> bool:
    # Such a label may have a word that we do not know, such as the name of a tax or of a section.
    is_clear = row.label.is_understood or not row.starts_like_a_description or row.label.starts_with(Tag.SUBTOTAL)
    # Where items have quantities and prices, a row of tax stands out by having neither.
    is_clear |= (
        row.role is Role.TAX and row.label.unknown_words < 3 and row.heading.has_prices and len(row.figures) == 1
    )
    return row.role in ROLES_OF_TOTALS and is_clear


def _names_goods(row: TableRow) -> bool:
    return read_label(row.row.text).unknown_words > 0


def _multiplies(row: TableRow) -> bool:
    amounts = {abs(each.value) for each in row.with_role(*SUM_ROLES)}
    return not amounts.isdisjoint(row.products)
