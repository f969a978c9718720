"""Finds out what a label means, from the terms in the `labels` folder.

A label is understood term by term, so that `Rechnungssumme ohne USt.` needs no entry of its own: it has the tags
INVOICE, TOTAL, WITHOUT and TAX. The languages are used together, because many invoices mix two.
"""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from anyascii import anyascii

from ingest.readers.pages.invoice.currency_marks import CURRENCY_MARK

_FOLDER = Path(__file__).parent / "labels"
_SIGNS = str.maketrans({"°": "o", "º": "o", "#": " nr ", "%": " percent "})
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_TOKEN = re.compile(r"[a-z]+")
_MAX_TERM_LETTERS = 40
_MAX_TERM_WORDS = 6
_MAX_LABEL_LENGTH = 200


class Tag(StrEnum):
    """What a term means. These are the keys of a file of labels."""

    # Sums
    TOTAL = auto()
    SUBTOTAL = auto()
    AMOUNT = auto()
    NET = auto()
    GROSS = auto()
    WITH = auto()
    WITHOUT = auto()
    AFTER = auto()
    CONTAINED = auto()
    CARRIED = auto()
    TAX = auto()
    # Says that no tax is charged.
    EXEMPT = auto()
    RATE = auto()
    PERCENT = auto()
    BASE = auto()
    DISCOUNT = auto()
    CHARGE = auto()
    ROUNDING = auto()
    DUE = auto()
    PAID = auto()
    CHANGE = auto()
    WITHHELD = auto()
    # A figure that is no part of the invoice's sums, such as a discount for paying early.
    ASIDE = auto()
    # Columns
    POSITION = auto()
    SKU = auto()
    DESCRIPTION = auto()
    QUANTITY = auto()
    UNIT = auto()
    PRICE = auto()
    PER = auto()
    # Kinds of document
    INVOICE = auto()
    CREDIT_NOTE = auto()
    # Beside CREDIT_NOTE, for a title that is used for a further charge too.
    CORRECTION = auto()
    SELF_BILLED = auto()
    RECEIPT = auto()
    DOCUMENT = auto()
    NOT_AN_INVOICE = auto()
    # Header fields
    NUMBER = auto()
    DATE = auto()
    ISSUED = auto()
    DATED = auto()
    ORDER = auto()
    DELIVERY = auto()
    PRECEDING = auto()
    REFERENCE = auto()
    PAYMENT = auto()
    TERMS = auto()
    CURRENCY = auto()
    PAGE = auto()
    # Parties
    SELLER = auto()
    BUYER = auto()
    # Beside SELLER or BUYER, for `our` and `your`.
    POSSESSIVE = auto()
    NAME = auto()
    FROM = auto()
    TO = auto()
    TAX_ID = auto()
    ACCOUNT = auto()
    DIRECT_DEBIT = auto()
    LEGAL_FORM = auto()
    # A word that changes nothing, such as an article.
    FILLER = auto()


class Label(NamedTuple):
    """What a piece of text says."""

    text: str
    # The tags of each known term, in order, without the fillers.
    terms: tuple[frozenset[Tag], ...]
    tags: frozenset[Tag]
    unknown_words: int

    def has(self, *tags: Tag) -> bool:
        """Return whether the label has any of these tags."""
        return not self.tags.isdisjoint(tags)

    def has_only(self, *tags: Tag) -> bool:
        """Return whether each word is known, and each term can mean one of these or is a filler."""
        return (
            self.is_understood
            and self.has(*tags)
            and all(not term.isdisjoint([*tags, Tag.FILLER]) for term in self.terms)
        )

    def starts_with(self, *tags: Tag) -> bool:
        return bool(self.terms) and not self.terms[0].isdisjoint(tags)

    @property
    def is_blank(self) -> bool:
        """Whether the text says nothing, like `%` or `of`."""
        return not self.unknown_words and all(term & {Tag.PERCENT, Tag.FILLER} for term in self.terms)

    @property
    def is_understood(self) -> bool:
        return bool(self.terms) and not self.unknown_words


class _Vocabulary(NamedTuple):
    # Both by a term's letters, without spaces or accents.
    tags: dict[str, frozenset[Tag]]
    languages: dict[str, frozenset[str]]
    # The terms as they are written, with a space between their words.
    phrases: frozenset[str]


@lru_cache(maxsize=4096)
def read_label(text: str) -> Label:
    tags = _vocabulary().tags
    found = list(_terms(text))
    terms = tuple(tags[term] for term in found if term and tags[term] != {Tag.FILLER})
    return Label(text, terms, frozenset().union(*terms), found.count(None))


def language_of(texts: Iterable[str]) -> str | None:
    """Return the code of the language that has most of the terms in these texts."""
    languages = _vocabulary().languages
    terms = {term for text in texts for term in _terms(text) if term and len(term) > 3}
    votes = Counter(language for term in sorted(terms) for language in sorted(languages[term]))
    return votes.most_common(1)[0][0] if votes else None


def _terms(text: str) -> Iterator[str | None]:
    """Yield the text's terms, the longest that fit, and None for each unknown word."""
    tokens = _tokens(re.sub(CURRENCY_MARK, " ", text[:_MAX_LABEL_LENGTH]))
    start = 0
    while start < len(tokens):
        ends = range(min(start + _MAX_TERM_WORDS, len(tokens)), start, -1)
        if end := next((end for end in ends if _is_term(tokens[start:end])), None):
            yield "".join(tokens[start:end])
        elif terms := _split_compound(tokens[start]):
            yield from terms
        elif len(joined := "".join(tokens[start : start + 2])) > 8 and (terms := _split_compound(joined)):
            # Uneven spacing of letters may have split a word.
            yield from terms
            end = start + 2
        elif len(tokens[start]) > 1:
            yield from _last_part(tokens[start])
        start = end or start + 1


def _is_term(words: list[str]) -> bool:
    """Return whether the words are one term. `Sub total` and `I.V.A.` are, but short ones could join by chance."""
    vocabulary, letters = _vocabulary(), "".join(words)
    may_be_split = len(letters) > 4 or len(letters) == len(words) > 2
    return letters in vocabulary.tags and (may_be_split or len(words) == 1 or " ".join(words) in vocabulary.phrases)


def _last_part(word: str) -> list[str | None]:
    """Read a compound whose start is unknown. Its end says what it is: a `Kostenrechnung` is a `Rechnung`."""
    ends = (word[start:] for start in range(3, min(len(word), _MAX_TERM_LETTERS) - 5))
    return [None, *[end for end in ends if end in _vocabulary().tags][:1]]


@lru_cache(maxsize=4096)
def _split_compound(word: str) -> tuple[str, ...]:
    """Split a German or Dutch compound, or words that OCR ran together, into terms. Give () if letters are left."""
    known = _vocabulary().tags
    if word in known:
        return (word,)
    if len(word) > 3 and word.removesuffix("s") in known:
        return (word[:-1],)
    if len(word) <= _MAX_TERM_LETTERS:
        for length in range(len(word) - 2, 2, -1):
            head, tail = word[:length], word[length:]
            # An `s` may join the parts. Very short terms would be found in any word, so only a few can end one.
            for rest in (tail, tail.removeprefix("s")) if head in known else ():
                if (len(rest) > 2 or rest in ("nr", "no", "id", "ht")) and (terms := _split_compound(rest)):
                    return (head, *terms)
    return ()


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(anyascii(text.translate(_SIGNS)).lower())


@cache
def _vocabulary() -> _Vocabulary:
    tags: dict[str, frozenset[Tag]] = defaultdict(frozenset)
    languages: dict[str, frozenset[str]] = defaultdict(frozenset)
    phrases = set()
    for path in _FOLDER.glob("*.toml"):
        for key, terms in tomllib.loads(path.read_text("utf-8")).items():
            for words in filter(None, map(_tokens, f"{terms},{terms.translate(_UMLAUTS)}".split(","))):
                tags["".join(words)] |= {Tag(key)}
                languages["".join(words)] |= {path.stem}
                phrases.add(" ".join(words))
    return _Vocabulary(dict(tags), dict(languages), frozenset(phrases))
