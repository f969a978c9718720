"""The common form of every extractor's findings, before parsing: pages with candidates for each field."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from common.values.codec import as_text


class Candidate(NamedTuple):
    """One value that the extractor proposes for a field."""

    # As printed on the document.
    text: str
    # As the extractor normalised it, if it did.
    value: Decimal | str | None = None
    confidence: Decimal | None = None
    currency: str | None = None
    # The currency's symbol, which the extractor may have found outside the text.
    symbol: str = ""

    @property
    def best_text(self) -> str:
        """The candidate as text: the normalised value if it is a string, else the printed text, else the number."""
        return self.value if isinstance(self.value, str) and self.value else self.text or as_text(self.value)


class Fields(defaultdict[str, list[Candidate]]):
    """The candidates for each key of an invoice's header, a line or a tax."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, key: str | None, candidate: Candidate) -> None:
        """Add a candidate, unless it is empty or has no key."""
        if key and candidate.best_text:
            self[key].append(candidate)

    def ranked(self, *keys: str) -> list[Candidate]:
        """List the candidates in the order of `keys`, and within each key the most confident first."""
        return [
            candidate
            for key in keys
            for candidate in sorted(self.get(key, ()), key=lambda candidate: candidate.confidence or 0, reverse=True)
        ]

    def best(self, *keys: str) -> Candidate | None:
        return next(iter(self.ranked(*keys)), None)


@dataclass
class Page:
    """The candidates that the extractor found on one page."""

    kind: str = "invoice"
    header: Fields = field(default_factory=Fields)
    lines: list[Fields] = field(default_factory=list)
    taxes: list[Fields] = field(default_factory=list)
    # The full text of the document, if the response has it. Several pages may share it.
    text: str = ""
    # Whether the extractor assumes that any `$` means US dollars.
    assumes_us_dollars: bool = False
