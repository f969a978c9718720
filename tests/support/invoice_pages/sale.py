"""Makes up what an invoice is about: the parties, the items, and their sums."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from random import Random
from typing import NamedTuple

from tests.support.invoice_pages.companies import make_company
from tests.support.invoice_pages.countries import country_of
from tests.support.invoice_pages.traits import Traits

_NUMBER_PATTERNS = (
    "{year}-{count:04}",
    "{year}{count:05}",
    "F{count:06}",
    "{count}/{year}",
    "AB-{year}/{count}",
    "7{count:05}",
)


def to_cents(value: Decimal) -> Decimal:
    return value.quantize(Decimal("0.01"), ROUND_HALF_UP)


@dataclass(frozen=True)
class Item:
    sku: str
    description: str
    quantity: Decimal
    unit: str
    price: Decimal
    base_quantity: int
    discount_percent: Decimal
    rate: Decimal

    @property
    def undiscounted(self) -> Decimal:
        return to_cents(self.quantity * self.price / self.base_quantity)

    @property
    def amount(self) -> Decimal:
        return to_cents(self.undiscounted * (100 - self.discount_percent) / 100)

    @property
    def discount(self) -> Decimal:
        """The discount as a change to the amount, so usually negative."""
        return self.amount - self.undiscounted

    @property
    def tax(self) -> Decimal:
        return to_cents(self.amount * self.rate / 100)


class Adjustment(NamedTuple):
    """A discount on the whole invoice, or freight if it has no percentage."""

    amount: Decimal
    rate: Decimal
    percent: Decimal | None = None


class Tax(NamedTuple):
    rate: Decimal
    base: Decimal
    amount: Decimal


class Sale:
    def __init__(self, seed: int, traits: Traits) -> None:
        self._traits, self._country = traits, country_of(traits.locale)
        self._random = random = Random(f"{seed} sale")
        self._sign = -1 if traits.negative else 1
        self._rates = [Decimal(rate) for rate in self._country.rates[: traits.tax_rates]] or [Decimal(0)]

        names = random.sample(self._country.words["companies"], 2)
        self.seller, self.buyer = (make_company(traits.locale, name) for name in names)
        self.issue_date = date(2025, 1, 1) + timedelta(random.randrange(700))
        self.days_to_pay = random.choice([14, 21, 30, 60])
        pattern, count = random.choice(_NUMBER_PATTERNS), random.randrange(100, 9000)
        self.number = pattern.format(year=self.issue_date.year, count=count)
        self.preceding_number = pattern.format(year=self.issue_date.year, count=count - random.randrange(1, 90))
        self.order_number = random.choice(["PO-", "45000", "B"]) + str(random.randrange(10_000, 99_999))
        self.customer_number = random.choice(["", "K-", "10"]) + str(random.randrange(10_000, 99_999))

        self.items = [self._make_item(index) for index in range(traits.item_count)]
        self.subtotal = sum(item.amount for item in self.items)
        self.adjustments = self._make_adjustments()
        self.taxes = [self._tax_at(rate) for rate in self._rates]
        self.net = sum(tax.base for tax in self.taxes)
        self.tax = sum(tax.amount for tax in self.taxes)
        self.total = self.net + self.tax
        self.prepaid = to_cents(self.total * random.choice([20, 30, 50]) / 100) if traits.prepaid else Decimal(0)
        coin = Decimal(self._country.coin or 1) if traits.rounding else Decimal("0.01")
        self.due = to_cents(((self.total - self.prepaid) / coin).quantize(Decimal(1), ROUND_HALF_UP) * coin)
        self.rounding = self.due - (self.total - self.prepaid)

    def _make_item(self, index: int) -> Item:
        random, traits, words = self._random, self._traits, self._country.words
        is_receipt = traits.kind == "receipt"
        description = random.choice(words["groceries" if is_receipt else "goods"])
        # The first item has each of the traits, so that they surely show.
        if traits.wrapped_descriptions and (index == 0 or random.random() < 0.5):
            description = ", ".join([description, *random.sample(words["details"], random.choice([1, 2]))])
        has_discount = traits.line_discount and (index == 0 or random.random() < 0.4)
        discount = random.choice([3, 5, 10, 15, 25]) if has_discount else 0
        base_quantity = 100 if traits.per_hundred and (index == 0 or random.random() < 0.5) else 1
        unit, cents = random.choice(words["units"]), random.randrange(80, random.choice([2_000, 20_000, 150_000]))
        if is_receipt:
            quantity, cents = Decimal(random.choice([1, 1, 1, 2, 3, 6])), random.randrange(49, 1_300)
        elif base_quantity > 1:
            quantity = Decimal(random.choice([50, 200, 250, 750, 1500]))
        elif random.random() < 0.2:
            quantity, unit = Decimal(random.randrange(2, 120)) / 4, random.choice(words["measures"])
        else:
            quantity = Decimal(random.choice([1, 1, 1, 2, 2, 3, 4, 5, 6, 10, 12, 24, 100 if cents < 5_000 else 8]))
        cents *= self._country.price_level
        if random.random() < 0.3:
            cents = max(100, round(cents, -2))
        return Item(
            sku=["{}", "A-{}", "{}.10", "TX{}"][len(self.number) % 4].format(random.randrange(1_000, 99_999)),
            description=description,
            quantity=self._sign * quantity,
            unit=unit,
            price=to_cents(Decimal(cents) / 100),
            base_quantity=base_quantity,
            discount_percent=Decimal(discount),
            rate=self._rates[index] if index < len(self._rates) else random.choice(self._rates),
        )

    def _make_adjustments(self) -> list[Adjustment]:
        adjustments = []
        if self._traits.invoice_discount:
            percent = Decimal(self._random.choice([2, 3, 5, 10]))
            for rate in self._rates:
                goods = sum(item.amount for item in self.items if item.rate == rate)
                adjustments.append(Adjustment(-to_cents(goods * percent / 100), rate, percent))
        if self._traits.freight:
            freight = Decimal(self._random.choice(["4.95", "6.90", "12.50", "25.00", "89.00"]))
            adjustments.append(Adjustment(self._sign * freight * self._country.price_level, self._rates[0]))
        return adjustments

    def _tax_at(self, rate: Decimal) -> Tax:
        amounts = [each.amount for each in (*self.items, *self.adjustments) if each.rate == rate]
        if self._traits.gross_prices:
            tax = to_cents(sum(amounts) * rate / (100 + rate))
            return Tax(rate, sum(amounts) - tax, tax)
        # A column with each line's tax has to add up, so there the tax is rounded line by line.
        parts = amounts if "tax" in self._traits.columns else [sum(amounts)]
        return Tax(rate, sum(amounts), sum(to_cents(part * rate / 100) for part in parts))
