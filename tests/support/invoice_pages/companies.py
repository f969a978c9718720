"""Makes up companies, whose tax ids and accounts have valid check digits."""

from collections.abc import Callable
from functools import cache
from itertools import product
from random import Random
from typing import NamedTuple

from stdnum import iban, vatin

from tests.support.invoice_pages.countries import country_of


class Company(NamedTuple):
    name: str
    street: str
    city: str
    tax_id: str
    account: str | None


@cache
def make_company(locale: str, name: str) -> Company:
    """Build the company of this name. It is the same on every invoice."""
    country, random = country_of(locale), Random(f"{locale} {name}")
    tax_id = _fill_in(country.tax_id, random, vatin.is_valid)
    account = None
    if country.iban:
        account = _as_iban(_fill_in(country.iban, random, lambda number: iban.is_valid(_as_iban(number))))
    street = random.choice(country.words["street"])
    return Company(f"{name} {country.legal_form}", street, country.city, tax_id, account)


def _as_iban(number: str) -> str:
    return number[:2] + iban.calc_check_digits(number) + number[4:]


def _fill_in(pattern: str, random: Random, is_valid: Callable[[str], bool]) -> str:
    """Replace each `#` with a random digit, and each `?` with the digit that makes the number valid."""
    template = "".join(str(random.randrange(10)) if each == "#" else each for each in pattern).replace("?", "{}")
    if "?" not in pattern:
        return template
    candidates = (template.format(*digits) for digits in product(range(10), repeat=pattern.count("?")))
    return next(filter(is_valid, candidates))
