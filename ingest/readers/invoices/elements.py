"""Finds the elements of an XML invoice by their local names, so that one reader handles every version of a syntax."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from common.values.arithmetic import Number, negate
from common.values.codec import shorten
from ingest.readers.reading import Notes
from loops.expressions.amounts import read_amount
from loops.expressions.dates import read_date
from loops.expressions.locales import Unreadable
from loops.invoices.figures import add_up

_IS_CHARGE = {"true": True, "1": True, "false": False, "0": False}


class Element:
    """A wrapper around an lxml element that reads typed values, and warns about those it cannot read.

    A path is a series of local names separated by `/`. Where a method takes several paths, it uses the first that leads
    to a value.
    """

    def __init__(self, node: Any, notes: Notes, currency: str | None = None) -> None:
        self.node, self.notes, self.currency = node, notes, currency

    def in_currency(self, currency: str | None) -> "Element":
        """Return a copy of this element that expects all amounts below it to be in the given currency."""
        return Element(self.node, self.notes, currency)

    @cached_property
    def _children(self) -> dict[str, list["Element"]]:
        children: dict[str, list[Element]] = {}
        for child in self.node:
            children.setdefault(local_name(child), []).append(Element(child, self.notes, self.currency))
        return children

    @property
    def content(self) -> str:
        return (self.node.text or "").strip()

    @property
    def is_foreign_currency(self) -> bool:
        """Whether this is an amount in a currency other than the invoice's."""
        own = self.attribute("currencyID")
        return bool(own and self.currency and own.upper() != self.currency.upper())

    def attribute(self, name: str) -> str | None:
        return self.node.get(name, "").strip() or None

    def find_all(self, *paths: str) -> list["Element"]:
        """List the elements at all of the paths."""
        found = []
        for path in paths:
            level = [self]
            for name in path.split("/"):
                level = [child for element in level for child in element._children.get(name, ())]
            found += level
        return found

    def find(self, *paths: str) -> "Element":
        """Return the first element found, or an empty placeholder, so that calls can be chained."""
        found = self.find_all(*paths)
        return found[0] if found else Element(self.node.makeelement("absent"), self.notes, self.currency)

    def _first_with_text(self, paths: Iterable[str]) -> "Element | None":
        """Return the first element that has text, preferring one in the invoice's currency."""
        # A total may be stated a second time, in the seller's accounting currency.
        filled = [element for element in self.find_all(*paths) if element.content]
        return min(filled, key=lambda element: element.is_foreign_currency, default=None)

    def text(self, *paths: str) -> str | None:
        element = self._first_with_text(paths)
        return element.content if element else None

    def texts(self, *paths: str) -> list[str]:
        return [element.content for element in self.find_all(*paths) if element.content]

    def number(self, *paths: str) -> Decimal | None:
        element = self._first_with_text(paths)
        return element.as_number() if element else None

    def as_number(self) -> Decimal | None:
        """Read this element's own text as a number. It is None if it is unreadable or in another currency."""
        number = self._read(read_amount)
        if number and self.is_foreign_currency:
            stated = shorten(f"{self.content} {self.attribute('currencyID')}")
            self._warn(f"{stated} is not in the invoice's currency, {shorten(self.currency or '')}, and is null")
            return None
        return number

    def date(self, *paths: str) -> str | None:
        element = self._first_with_text(paths)
        return element._read(read_date) if element else None

    def _read(self, read: Callable[[str], Any]) -> Any:
        try:
            return read(self.content) if self.content else None
        except Unreadable:
            self._warn(f"{shorten(self.content)!r} cannot be read, and is null")
            return None

    def _warn(self, cause: str) -> None:
        self.notes.warn(f"{local_name(self.node)}, in line {self.node.sourceline} of the XML: {cause}.")

    @property
    def indicator(self) -> str:
        return self.text("ChargeIndicator/Indicator", "ChargeIndicator") or ""

    @property
    def is_charge(self) -> bool | None:
        """True for a charge, False for an allowance, and None if the indicator cannot be read."""
        return _IS_CHARGE.get(self.indicator.lower())

    def as_charge(self) -> Number | None:
        """Read this charge or allowance as a signed amount: an allowance is negative."""
        amount = self.number("Amount", "ActualAmount")
        if amount is None or self.is_charge is None:
            cause = f"it has no amount, or {shorten(self.indicator)!r} is not a valid indicator"
            self._warn(f"{cause}, so the adjustment is null")
            return None
        return amount if self.is_charge else negate(amount)

    def sum_of_charges(self, path: str) -> Number | None:
        """Return the charges minus the allowances, or None if any of them cannot be read."""
        amounts = [element.as_charge() for element in self.find_all(path)]
        try:
            return add_up(amounts) if amounts and None not in amounts else None
        except ArithmeticError:
            self._warn("its allowances and charges have too many digits, so the adjustment is null")
            return None


def local_name(node: Any) -> str:
    return node.tag.rpartition("}")[2]
