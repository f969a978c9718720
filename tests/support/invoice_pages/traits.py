"""Chooses the features of a generated invoice. Any of them can be overridden."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from random import Random
from types import SimpleNamespace
from typing import Any, Literal

from tests.support.invoice_pages.countries import LANGUAGES, countries_of, country_of
from tests.support.invoice_pages.fonts import EMBEDDED_FONTS, MONOSPACED_FONTS, STANDARD_FONTS

_TAKE_ANY_VALUE = ("font_size", "number_format", "date_format", "currency_format", "item_count", "columns")


@dataclass(frozen=True)
class Traits:
    language: str
    locale: str
    kind: Literal["invoice", "creditNote", "receipt"]
    # Whether quantities and amounts are printed with a minus, as on some credit notes.
    negative: bool

    font: str
    font_size: float
    # An example, such as "1.234,56".
    number_format: str
    # A pattern of Babel's, such as "dd.MM.yyyy".
    date_format: str
    # With # for the amount, such as "# €".
    currency_format: str
    currency_in_lines: bool

    item_count: int
    # "tax_columns" has the net amount, tax and gross amount of each line.
    table: Literal["usual", "amounts_only", "tax_columns"]
    gross_prices: bool
    # How many rates there are. With 0 the invoice is exempt, or under reverse charge.
    tax_rates: int
    # A "note" stands below the description, and the line's amount is after it. A "line" has its own negative amount.
    line_discount: Literal["column", "note", "line"] | None
    per_hundred: bool
    wrapped_descriptions: bool
    # From: position, sku, description, quantity, unit, price, per, discount, rate, amount, tax, gross.
    columns: tuple[str, ...]
    two_row_headings: bool
    alignment: Literal["right", "left", "center"]
    ruling: Literal["lines", "grid", "stripes", "none"]
    carried_sums: bool
    repeated_headings: bool

    invoice_discount: bool
    freight: bool
    prepaid: bool
    rounding: bool
    tax_summary: Literal["rows", "table"]
    # "across" has the labels in one row, and the amounts below them.
    totals: Literal["down", "across"]

    header: Literal["label_left", "label_above", "title"]
    parties: Literal["letterhead", "side_by_side"]
    # Whether the page has numbers, dates and amounts that are easily mistaken for the invoice's own.
    decoys: bool
    # The order of the text in the PDF, which does not show on the page.
    drawing_order: Literal["rows", "columns"]


def choose_traits(seed: int, overrides: dict[str, Any]) -> Traits:
    """Choose the traits that are not overridden, so that all of them suit each other."""
    if unknown := overrides.keys() - {field.name for field in fields(Traits)}:
        raise TypeError(f"There is no trait named {', '.join(sorted(unknown))}")
    for attempt in range(2_000):
        with suppress(_Mismatch):
            return _try_traits(f"{seed} {attempt}", overrides)
    raise ValueError(f"No invoice has these traits: {overrides}")


class _Mismatch(Exception):
    """An overridden trait does not suit those chosen before it, as freight does not suit a till receipt."""


def _try_traits(seed: str, overrides: dict[str, Any]) -> Traits:
    chosen = SimpleNamespace(**overrides)

    def pick(name: str, options: Sequence[Any], only_if: bool = True) -> None:
        """Choose one of the options, or the first unless the condition holds."""
        options = options if only_if else options[:1]
        # Each trait has its own random numbers, so that overriding one tends to leave the others as they were.
        value = vars(chosen).setdefault(name, Random(f"{seed} {name}").choice(options))
        if value not in options and name not in _TAKE_ANY_VALUE:
            raise _Mismatch

    def one_in(count: int) -> list[bool]:
        return [False] * (count - 1) + [True]

    pick("language", [overrides["locale"][:2]] if "locale" in overrides else LANGUAGES)
    locales = list(countries_of(chosen.language))
    pick("locale", [locales[0], *locales])
    country, is_eastern = country_of(chosen.locale), chosen.language in ("pl", "cs")
    pick("kind", ["invoice"] * 8 + ["creditNote", "receipt"])
    is_receipt = chosen.kind == "receipt"
    pick("negative", one_in(2), chosen.kind == "creditNote")

    # PDF's standard fonts lack Polish and Czech letters.
    fonts = [*EMBEDDED_FONTS, *([] if is_eastern else ["Helvetica", "Times", *STANDARD_FONTS])]
    pick("font", [font for font in fonts if font in MONOSPACED_FONTS or not is_receipt])
    pick("font_size", [8, 8.5, 9, 9, 10, 10.5])
    pick("number_format", country.numbers)
    pick("date_format", country.dates)
    pick("currency_format", country.symbols)

    pick("item_count", [1, 2, 2, 3, 3, 4, 5, 6, 8, 12, *([] if is_receipt else [32, 60])])
    pick("table", ["usual"] * 7 + ["amounts_only"] + ["tax_columns"] * (10 if is_eastern else 1), not is_receipt)
    is_usual, has_prices = chosen.table == "usual" and not is_receipt, chosen.table != "amounts_only"
    pick("currency_in_lines", one_in(3), chosen.table != "tax_columns" and not is_receipt)
    pick("gross_prices", [True] if is_receipt else one_in(7), chosen.table != "tax_columns")
    may_be_exempt = not chosen.gross_prices and chosen.table != "tax_columns"
    several_rates = [2, 2, 2, 3] if has_prices and chosen.locale != "en_US" else []
    pick("tax_rates", [1] * 6 + [0] * may_be_exempt + [min(count, chosen.item_count) for count in several_rates])
    discounts = ["line"] if is_receipt else ["column", "column", "note", "line"] if is_usual else ["column"]
    pick("line_discount", [None] * 6 + discounts, has_prices)
    pick("per_hundred", one_in(8), is_usual and not chosen.gross_prices)
    pick("wrapped_descriptions", one_in(3), not is_receipt)
    pick("columns", [_choose_columns(chosen, Random(f"{seed} order"))])
    if not _columns_suit(chosen):
        raise _Mismatch
    pick("two_row_headings", [True] if len(chosen.columns) > 7 else one_in(3))
    pick("alignment", ["right"] * 6 + ["left", "center"])
    pick("ruling", ["lines", "lines", "grid", "stripes", "none"])
    pick("carried_sums", one_in(2))
    pick("repeated_headings", [True, True, False])

    may_adjust = chosen.table != "tax_columns" and not is_receipt
    pick("invoice_discount", one_in(6), may_adjust)
    pick("freight", one_in(5), may_adjust)
    pick("prepaid", one_in(7), chosen.kind == "invoice")
    pick("rounding", one_in(2), country.coin is not None and chosen.kind == "invoice")
    pick("tax_summary", ["rows"] + ["table"] * 3 if is_eastern or is_receipt else ["rows", "rows", "table"])
    pick("totals", ["down"] * 5 + ["across"], not is_receipt)

    pick("header", ["label_left", "label_left", "label_above", "title"])
    pick("parties", ["side_by_side"] * (9 if is_eastern else 1) + ["letterhead"] * 2)
    pick("decoys", [True, True, True, False])
    pick("drawing_order", ["rows", "rows", "columns"])
    return Traits(**vars(chosen))


def _choose_columns(chosen: SimpleNamespace, random: Random) -> tuple[str, ...]:
    def sometimes(column: str, share: float) -> list[str]:
        return [column] if random.random() < share else []

    position = sometimes("position", 0.5)
    if chosen.table == "amounts_only":
        return (*position, "description", "amount")
    name = [*sometimes("sku", 0.4 if chosen.table == "usual" else 0.1), "description"]
    quantity = ["quantity", *sometimes("unit", 0.5)]
    price = ["price", *sometimes("per", 0.5 * chosen.per_hundred)]
    for group in (name, quantity):
        if random.random() < 0.15:
            group.reverse()
    start = random.choice([name + quantity + price] * 4 + [name + price + quantity, quantity + name + price])
    discount = ["discount"] if chosen.line_discount == "column" else []
    has_rate = chosen.tax_rates > 1 or chosen.table == "tax_columns"
    rate = sometimes("rate", 1 if has_rate else 0.3 * chosen.tax_rates)
    end = random.choice([[*rate, "amount"], ["amount", *rate]])
    return (*position, *start, *discount, *end, *(["tax", "gross"] if chosen.table == "tax_columns" else []))


def _columns_suit(chosen: SimpleNamespace) -> bool:
    """Return whether the columns show all that is needed to follow the sums."""
    columns = chosen.columns
    return (
        {"description", "amount"} <= set(columns)
        and ("price" in columns) == ("quantity" in columns) == (chosen.table != "amounts_only")
        and ("tax" in columns or "gross" in columns) == (chosen.table == "tax_columns")
        and ("discount" in columns) == (chosen.line_discount == "column")
        and ("rate" in columns or chosen.tax_rates < 2)
    )
