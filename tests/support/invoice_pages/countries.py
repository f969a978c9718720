"""Loads what invoices print in each language and country, from the files in `languages/`.

In those files `|` separates the variants of a label or word. A country's `labels` replace those of its language. In a
`tax_id` or `iban`, `#` is any digit and `?` is a check digit. In a currency symbol, `#` is the amount.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LANGUAGES = ("en", "de", "fr", "nl", "es", "it", "pt", "pl", "cs")


@dataclass(frozen=True)
class Country:
    labels: dict[str, list[str]]
    words: dict[str, list[str]]
    currency: str
    symbols: list[str]
    numbers: list[str]
    dates: list[str]
    # The standard rate comes first.
    rates: list[str]
    tax_id: str
    legal_form: str
    city: str
    iban: str | None = None
    # What a euro buys, roughly.
    price_level: int = 1
    # The amount due may be rounded to a multiple of this.
    coin: str | None = None


@cache
def countries_of(language: str) -> dict[str, Country]:
    """Return the countries that use the language, by locale."""
    data = tomllib.loads((Path(__file__).parent / "languages" / f"{language}.toml").read_text(encoding="utf-8"))
    countries = {}
    for locale, fields in data["countries"].items():
        labels = data["labels"] | fields.pop("labels", {})
        countries[locale] = Country(labels=_variants(labels), words=_variants(data["words"]), **fields)
    return countries


def country_of(locale: str) -> Country:
    return countries_of(locale[:2])[locale]


def _variants(texts: dict[str, str]) -> dict[str, list[str]]:
    return {key: text.split("|") for key, text in texts.items()}
