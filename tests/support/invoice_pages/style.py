"""One seller's way of writing labels, numbers and dates."""

from datetime import date
from decimal import Decimal
from random import Random

from babel.dates import format_date

from tests.support.invoice_pages.countries import country_of
from tests.support.invoice_pages.traits import Traits


class Style:
    def __init__(self, seed: int, traits: Traits) -> None:
        self.seed, self.traits, self.country = seed, traits, country_of(traits.locale)
        # For the small choices that are not traits.
        self.random = Random(f"{seed} style")
        self._labels = {key: self.random.choice(variants) for key, variants in self.country.labels.items()}
        self._percent_sign = "%" if traits.language == "en" else self.random.choice(["%", " %"])
        self._rate_decimals = self.random.choice([0, 0, 0, 2])
        # Three decimals are left out, because 1.000 would not say whether it is one or a thousand.
        self._quantity_decimals = self.random.choice([0, 0, 2])

    def one_in(self, count: int) -> bool:
        return self.random.randrange(count) == 0

    def label(self, key: str, **values: object) -> str:
        """Return the label, in the same variant throughout the invoice."""
        return self._labels[key].format(vat=self._labels["vat"], **values)

    def number(self, value: Decimal, decimals: int = 2) -> str:
        """Write a number with at least this many decimals."""
        decimals = max(decimals, -int(value.normalize().as_tuple().exponent))
        example = self.traits.number_format
        separators = {",": example[1 : example.index("2")], ".": example[-3]}
        return f"{value or abs(value):,.{decimals}f}".translate(str.maketrans(separators))

    def money(self, value: Decimal) -> str:
        """Write an amount with its currency."""
        return ("-" if value < 0 else "") + self.traits.currency_format.replace("#", self.number(abs(value)))

    def line_money(self, value: Decimal) -> str:
        return self.money(value) if self.traits.currency_in_lines else self.number(value)

    def quantity(self, value: Decimal) -> str:
        return self.number(value, self._quantity_decimals)

    def percent(self, value: Decimal, heading: str = "") -> str:
        """Write a percentage. Below a heading that has the percent sign, it has none."""
        return self.number(value, self._rate_decimals) + ("" if "%" in heading else self._percent_sign)

    def date(self, value: date) -> str:
        return format_date(value, self.traits.date_format, self.traits.locale)
