"""Finds the bank accounts to pay to."""

import re
from itertools import islice

from stdnum import iban, numdb

from ingest.readers.pages.invoice.header.fields import Found
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import cells_above

_IBAN = re.compile(r"(?<![0-9A-Z])(?:IBAN)?(?P<value>[A-Z]{2} ?[0-9]{2}(?: ?[0-9A-Z]){10,30})")
# In Poland, an IBAN is written without its country.
_POLISH_ACCOUNT = re.compile(r"(?<![0-9A-Z])(?<![0-9A-Z]{2} )(?P<value>[0-9]{2}(?: ?[0-9]{4}){6})(?![0-9])")


def find_accounts(sections: Sections) -> list[Found]:
    """Return the seller's IBANs. One with wrong check digits counts only if it is labelled as an account."""
    accounts = []
    for value in sections.find(_IBAN):
        text = _cut_to_length(value.text)
        is_labelled = _length_in(text[:2]) and any(label.has(Tag.ACCOUNT) for label in value.labels)
        if (is_labelled or iban.is_valid(text, check_country=False)) and not _is_not_to_pay(value):
            accounts.append(Found(text, value.cell.part(value.start, value.start + len(text))))
    for value in sections.find(_POLISH_ACCOUNT):
        if iban.is_valid(f"PL{value.text}", check_country=False) and not _is_not_to_pay(value):
            accounts.append(Found(f"PL{value.text}", value.place))
    return accounts


def _is_not_to_pay(value: Labelled) -> bool:
    """Return whether this is a former account, or the buyer's own, which an invoice names for a direct debit."""
    above = [cell.text for _, cell in islice(cells_above(value.rows, value.row, value.cell, 1.5), 3)]
    around = map(read_label, [value.before[-150:] + value.after[:40], *(text[-150:] for text in above)])
    is_debited = any(label.has(Tag.DIRECT_DEBIT) for label in [*value.labels, *around])
    return is_debited or any(label.has(Tag.BUYER, Tag.PRECEDING) for label in value.labels)


def _length_in(country: str) -> int:
    """Return the length of the country's IBANs, or 0 if it has none."""
    structure = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall("[0-9]+", structure))) if structure else 0


def _cut_to_length(text: str) -> str:
    """Remove what follows an IBAN in capitals, such as `BIC`."""
    length, words = _length_in(text[:2]), text.split()
    while length and len(words) > 1 and len("".join(words)) != length:
        if len("".join(words[:-1])) < length and not words[-1].isalpha():
            break
        words.pop()
    text = " ".join(words)
    # Text in the next column may have run into it.
    return text[:length] if len(words) == 1 and iban.is_valid(text[:length], check_country=False) else text
