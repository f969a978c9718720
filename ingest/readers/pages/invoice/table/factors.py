"""Finds the figures of an item that go into its amount: quantity, price, base quantity, discounts and charges."""

import re
from decimal import Decimal
from itertools import pairwise

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role, role_in_totals
from ingest.readers.pages.invoice.table.pricing import PricingFigures
from ingest.readers.pages.invoice.table.rows import Item
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from loops.invoices.figures import CENT

_BASE_QUANTITIES = (10, 100, 1000)
_MAX_ROWS = 12
# What stands between the quantity and the price in `2 x 1,50`, `4 x à 45,00` and `0.5 kg @ 3.00`.
_TIMES = re.compile(r"(?:[^\W\d]{1,6}\.? ?)??[xX*@à\N{MULTIPLICATION SIGN}]")
# As in `6 x 0,33 l`, which is the size of a pack.
_MEASURE = re.compile(r"(?i)(?:[cm]?[lm]|k?g)\b")


def in_item(item: Item, *roles: Role) -> list[Figure]:
    """Return the figures of the main row under these headings, or else those of the item's other rows."""
    others = (each for row in item.other_rows[:_MAX_ROWS] for each in row.with_role(*roles) if each.stands_alone)
    return item.main.with_role(*roles) or list(others)[:2]


class Factors:
    """The figures of one item, other than its amount."""

    def __init__(self, item: Item, amount: Figure, figures: Figures) -> None:
        self.item, self.amount, self.figures = item, amount, figures
        self.heading, self.rows = item.main.heading, item.own_rows[:_MAX_ROWS]
        self.everything = [each for row in self.rows for each in figures.in_row(row.row)]

    def find(self, is_scanned: bool) -> PricingFigures:
        quantities, prices = self._quantities_and_prices()
        bases = self._base_quantities(quantities)
        # Wholesalers' prices are often for 100 without saying so. In a scan, that may be a decimal mark that OCR lost.
        if (
            not is_scanned
            and any(each.decimals for each in prices)
            and any(abs(each.value) >= 10 for each in quantities)
        ):
            bases.add(Decimal(100))
        charges = in_item(self.item, Role.CHARGE) or self._in_remarks(Role.CHARGE)
        return PricingFigures(quantities, prices, sorted(bases), self._discounts(), charges)

    def _numbers(self, *roles: Role) -> list[Figure]:
        return [each for each in in_item(self.item, *roles) if not each.is_percent and each is not self.amount]

    def _quantities_and_prices(self) -> tuple[list[Figure], list[Figure]]:
        """Return what may be the quantity and the price. Multiplication cannot tell them apart, so a heading must."""
        quantities, prices = self._numbers(Role.QUANTITY), self._numbers(Role.PRICE)[::-1]
        # The price after a discount may stand below the list price.
        below = (each for row in self.rows for each in row.with_role(Role.PRICE) if each.looks_like_money)
        prices += [each for each in below if each not in prices and each is not self.amount]
        if not quantities and not prices:
            return self._written_out()
        if not quantities and not self.heading.with_role(Role.QUANTITY):
            main = self.item.main
            unassigned = [each for each in self.figures.in_row(main.row) if each not in main.figures.values()]
            quantities = self._numbers(Role.UNKNOWN, Role.UNIT, Role.POSITION)[::-1]
            quantities += [each for each in unassigned if each.stands_alone and not each.is_percent]
        elif not prices and not self.heading.with_role(Role.PRICE):
            money = (each for each in self._numbers(Role.UNKNOWN, *SUM_ROLES) if each.looks_like_money)
            prices = [each for each in money if each.box.left < self.amount.box.left]
        return quantities, prices

    def _written_out(self) -> tuple[list[Figure], list[Figure]]:
        """Find the quantity and the price in text such as `2 x 1,50`. The price is the one that looks like money."""
        for first, second in pairwise(self.everything):
            # In a long description, such figures may be a size, or a price in another currency.
            multiplies = abs(abs(first.value * second.value) - abs(self.amount.value)) < CENT
            if second is self.amount or not _TIMES.fullmatch(_text_between(first, second)):
                continue
            if len(second.cell.words) <= 7 or multiplies:
                if second.looks_like_money and not _MEASURE.match(second.after):
                    return [first], [second]
                if first.looks_like_money and not second.decimals:
                    return [second], [first]
        return [], []

    def _base_quantities(self, quantities: list[Figure]) -> set[Decimal]:
        """Return the quantities that the price may be for: a round number, or one in the quantity's unit."""
        units = {each.after for each in quantities} - {""}
        others = [
            each for each in self.everything if each not in quantities and each.value > 0 and not _is_amount(each)
        ]
        bases = {each.value for each in others if each.value in _BASE_QUANTITIES or each.after.rstrip(")") in units}
        bases |= {
            each.value
            for each in in_item(self.item, Role.PER, Role.PRICE)
            if each.value > 0 and not each.decimals and each.after
        }
        written = [found for row in self.rows for found in re.findall(r"/ ?(10{1,3})\b", row.row.text)]
        written += [
            found
            for each in self.heading.with_role(Role.PRICE)
            for found in re.findall(r"\b10{2,3}\b", each.label.text)
        ]
        return bases | set(map(Decimal, written))

    def _discounts(self) -> list[Figure]:
        """Return the figures in the column of discounts, or else in a remark, or else an unheaded percentage."""
        in_column = [each for row in self.rows for each in row.with_role(Role.DISCOUNT)]
        in_text = [each for each in self.everything if each.is_percent and read_label(each.cell.text).has(Tag.DISCOUNT)]
        unlabelled = [
            figure
            for column, figure in self.item.main.figures.items()
            if figure.is_percent and column.role in (Role.UNKNOWN, Role.TAX_RATE) and not column.label.has(Tag.TAX)
        ]
        usable = [each for each in in_column if each.stands_alone or each.looks_like_money or each.is_percent]
        return usable or self._in_remarks(Role.DISCOUNT) or in_text or unlabelled

    def _in_remarks(self, role: Role) -> list[Figure]:
        rows = (each.row for each in self.rows if each is not self.item.main)
        return [
            each for row in rows if role_in_totals(read_label(row.text)) is role for each in self.figures.in_row(row)
        ]


def _is_amount(figure: Figure) -> bool:
    return figure.looks_like_money and not figure.after[:1].isalpha()


def _text_between(first: Figure, second: Figure) -> str:
    if first.cell is second.cell:
        return first.after.removesuffix(second.after).strip().removesuffix(second.text).strip()
    return f"{first.after} {second.before}".strip()
