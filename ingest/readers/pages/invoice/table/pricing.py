"""Finds out how a line's quantity, price and discounts give its amount."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from ingest.readers.pages.invoice.figures import Figure


class Factor(NamedTuple):
    """A quantity or a price, with the value that it is taken to have."""

    # None for the quantity 1 of a line that prints none.
    figure: Figure | None
    value: Decimal

    @property
    def decimals(self) -> int:
        return self.figure.decimals if self.figure else 0


class Pricing(NamedTuple):
    """A calculation that gives a line's amount."""

    quantity: Factor
    price: Factor
    base_quantity: Decimal
    # The amount before rounding, without a sign.
    exact: Decimal
    has_adjustment: bool

    @property
    def goods(self) -> Decimal:
        """The amount before discounts and charges, without a sign."""
        return abs(self.quantity.value * self.price.value) / self.base_quantity


class PricingFigures(NamedTuple):
    """What a line prints that may go into its amount."""

    quantities: Sequence[Figure]
    prices: Sequence[Figure]
    base_quantities: Sequence[Decimal]
    discounts: Sequence[Figure]
    charges: Sequence[Figure]


def find_pricing(printed: PricingFigures, amount: Decimal, places: int) -> Pricing | None:
    """Return the simplest calculation that gives the amount, which is printed with this many decimal places."""
    quantities, prices = _factors(printed.quantities) or [Factor(None, Decimal(1))], _factors(printed.prices)
    bases = [Decimal(1), *(printed.base_quantities if printed.quantities else ())]
    for base, quantity, price in product(bases, quantities, prices):
        count = abs(quantity.value) / base
        goods = count * abs(price.value)
        # The program may have calculated with more decimals than it prints of a price, or of a quantity such as 0.33.
        tolerance = half_unit(places) + (
            min(count * half_unit(max(2, price.decimals)), goods / 100) if count > 1 else 0
        )
        if quantity.value % 1 and quantity.decimals > 1:
            tolerance += abs(price.value) / base * half_unit(quantity.decimals)
        for exact in _adjusted(goods, count, printed):
            if abs(exact - abs(amount)) <= tolerance + (half_unit(places) if exact != goods else 0):
                return Pricing(quantity, price, base, exact, exact != goods)
    return None


def tax_on(whole: Decimal, rate: Decimal, is_included: bool) -> Decimal:
    """Return the tax at a rate that is added to an amount, or included in it."""
    return whole * rate / (100 + rate if is_included else 100)


def half_unit(places: int) -> Decimal:
    """Return how far rounding to this many decimal places can move a number."""
    return Decimal(5).scaleb(-places - 1)


def _factors(figures: Sequence[Figure]) -> list[Factor]:
    """List the figures' values, then their other readings: `1.000` pieces may stand beside prices like `2,50`."""
    others = [Factor(figure, value) for figure in figures if (value := figure.other_reading) is not None]
    return [*(Factor(figure, figure.unrounded) for figure in figures), *others]


def _adjusted(goods: Decimal, count: Decimal, printed: PricingFigures) -> Iterator[Decimal]:
    """Yield what the goods may cost after the discounts and charges. Last, the price may already include them."""
    # A column may be headed `Discounts and charges`.
    signed = [
        *((1 if each.text.startswith("+") else -1, each) for each in printed.discounts),
        *((1, each) for each in printed.charges),
    ]
    signed = [(sign, figure) for sign, figure in signed if figure.value][:4]
    # Several figures apply one after the other, or are the same discount as a percentage and as an amount.
    for chosen in [signed, *([each] for each in signed)] if signed else ():
        amounts = [goods]
        for sign, figure in chosen:
            size = sign * abs(figure.value)
            as_percent = [each + each * size / 100 for each in amounts] if not figure.currency else []
            if figure.cell.number is not None and abs(size) < 1:
                as_percent += [each + each * size for each in amounts]  # A workbook stores 50% as 0.5.
            as_money = (
                [each + size * times for each in amounts for times in (1, count)] if not figure.is_percent else []
            )
            amounts = as_percent + as_money
        yield from amounts
    yield goods
