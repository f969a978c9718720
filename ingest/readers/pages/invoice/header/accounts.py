"""Finds the bank accounts to pay to."""

import re

from stdnum import iban, numdb

from ingest.readers.pages.invoice.header.fields import Found
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.vocabulary import Tag, read_label

_IBAN = re.compile(r"(?<![0-9A-Z])(?:IBAN)?(?P<value>[A-Z]{2} ?[0-9]{2}(?: ?[0-9A-Z]){10,30})")
# In Poland, an IBAN is written without its country.
_POLISH_ACCOUNT = re.compile(r"(?<![0-9A-Z])(?<![0-9A-Z]{2} )(?P<value>[0-9]{2}(?: ?[0-9]{4}){6})(?![0-9])")


def find_accounts(sections: Sections) -> list[Found]:
    """Return the seller's IBANs. One with wrong check digits counts only if it is labelled as an account."""
    accounts = []
    for value in sections.find(_IBAN):
        text = _cut_to_length(value.text)
        is_labelled = _length_in(text[:2]) and any(label.has(Tag.ACCOUNT) for label in value.labels)
        if (is_labelled or iban.is_valid(text, check_country=False)) and not _is_buyers(value):
            accounts.append(Found(text, value.cell.part(value.start, value.start + len(text))))
    for value in sections.find(_POLISH_ACCOUNT):
        if iban.is_valid(f"PL{value.text}", check_country=False) and not _is_buyers(value):
            accounts.append(Found(f"PL{value.text}", value.place))
    return accounts


def _is_buyers(value: Labelled) -> bool:
    """Return whether this is the buyer's own account, which an invoice names if it is paid by direct debit."""
    above = value.rows[max(0, value.row.index - 1)]
    # A sentence may have been wrapped right before the account.
    sentence = above.cells[-1].text if len(above.cells[-1].words) > 6 and above.gap_to(value.row) < 0.7 else ""
    labels = [*value.labels, read_label(value.before[-150:] + value.after[:40]), read_label(sentence[-150:])]
    return any(label.has(Tag.DIRECT_DEBIT) for label in labels) or any(each.has(Tag.BUYER) for each in value.labels)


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
