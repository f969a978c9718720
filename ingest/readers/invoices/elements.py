"""An XML invoice's elements by their local names, so that one reader serves every version of a syntax."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property, reduce
from typing import Any

from ingest.readers.reading import Notes
from loops.expressions.amounts import read_amount
from loops.expressions.dates import read_date
from loops.expressions.locales import Unreadable
from stores.values.arithmetic import Number, add, negate
from stores.values.codec import shorten

_IS_CHARGE = {"true": True, "1": True, "false": False, "0": False}


class Element:
    """Where a method takes several paths, the first that leads to a value counts."""

    def __init__(self, node: Any, notes: Notes, currencies: set[str] | None = None) -> None:
        self.node, self.notes = node, notes
        # Of the amounts read so far, in the whole document.
        self.currencies = set() if currencies is None else currencies

    @cached_property
    def _children(self) -> dict[str, list["Element"]]:
        children: dict[str, list[Element]] = {}
        for child in self.node:
            children.setdefault(local_name(child), []).append(Element(child, self.notes, self.currencies))
        return children

    @property
    def content(self) -> str:
        return (self.node.text or "").strip()

    def attribute(self, name: str) -> str | None:
        return self.node.get(name, "").strip() or None

    def all(self, *paths: str) -> list["Element"]:
        found = []
        for path in paths:
            level = [self]
            for name in path.split("/"):
                level = [child for element in level for child in element._children.get(name, ())]
            found += level
        return found

    def part(self, *paths: str) -> "Element":
        """An absent part is an empty one."""
        found = self.all(*paths)
        return found[0] if found else Element(self.node.makeelement("absent"), self.notes, self.currencies)

    def _filled(self, paths: Iterable[str]) -> "Element | None":
        return next((element for path in paths for element in self.all(path) if element.content), None)

    def text(self, *paths: str) -> str | None:
        element = self._filled(paths)
        return element.content if element else None

    def number(self, *paths: str) -> Decimal | None:
        element = self._filled(paths)
        return element.as_number() if element else None

    def as_number(self) -> Decimal | None:
        if currency := self.attribute("currencyID"):
            self.currencies.add(currency)
        return self._read(read_amount)

    def date(self, *paths: str) -> str | None:
        element = self._filled(paths)
        return element._read(read_date) if element else None

    def _read(self, read: Callable[[str], Any]) -> Any:
        try:
            return read(self.content) if self.content else None
        except Unreadable:
            self._warn(f"{shorten(self.content)!r} cannot be read, and is null")
            return None

    def _warn(self, cause: str) -> None:
        self.notes.warn(f"{local_name(self.node)}, in line {self.node.sourceline} of the XML: {cause}.")

    def adjustment(self, path: str, indicator_path: str, amount_path: str) -> Number | None:
        """The charges less the allowances. If one of them cannot be read, nor can their sum."""
        amounts: list[Number] = []
        for element in self.all(path):
            indicator, amount = element.text(indicator_path, "ChargeIndicator") or "", element.number(amount_path)
            if amount is None or indicator.lower() not in _IS_CHARGE:
                element._warn(f"it has no amount, or {shorten(indicator)!r} is no indicator, so the adjustment is null")
                return None
            amounts.append(amount if _IS_CHARGE[indicator.lower()] else negate(amount))
        try:
            return reduce(add, amounts) if amounts else None
        except ArithmeticError:
            self._warn("its allowances and charges have too many digits, so the adjustment is null")
            return None


def local_name(node: Any) -> str:
    return node.tag.rpartition("}")[2]


def in_currency(amounts: list[Element], currency: str | None) -> list[Element]:
    """Tax may be stated a second time, in the currency that the seller accounts in."""
    return [amount for amount in amounts if not currency or amount.attribute("currencyID") in (currency, None)]
