"""What an extractor found, before it is read: pages, and on them the candidates for each field."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from common.values.codec import as_text


class Stated(NamedTuple):
    """One candidate for a field."""

    # As printed on the paper.
    text: str
    # As the extractor understood it: a Decimal, a text, or None.
    value: Decimal | str | None = None
    confidence: Decimal | None = None
    currency: str | None = None
    # The currency's symbol, which the extractor may have found outside the text.
    symbol: str = ""

    @property
    def words(self) -> str:
        return self.value if isinstance(self.value, str) and self.value else self.text or as_text(self.value)


class Fields(defaultdict[str, list[Stated]]):
    """The candidates for each key of the invoice."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, key: str | None, stated: Stated) -> None:
        if key and stated.words:
            self[key].append(stated)

    def ranked(self, *keys: str) -> list[Stated]:
        """List the candidates by the order of `keys`, and for each key the most confident first."""
        return [
            stated
            for key in keys
            for stated in sorted(self.get(key, ()), key=lambda stated: stated.confidence or 0, reverse=True)
        ]

    def best(self, *keys: str) -> Stated | None:
        return next(iter(self.ranked(*keys)), None)


@dataclass
class Page:
    kind: str = "invoice"
    header: Fields = field(default_factory=Fields)
    lines: list[Fields] = field(default_factory=list)
    taxes: list[Fields] = field(default_factory=list)
    # All that is printed on the document, if the response has it. Pages may share one text.
    text: str = ""
    # Whether the extractor takes any `$` for US dollars.
    guesses_dollars: bool = False
