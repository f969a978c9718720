"""The symbols, codes and names of currencies that stand beside amounts."""

import re

from ingest.readers.extractors.currencies import CODE_OF_SYMBOL

# Not all of ISO 4217, because some of its codes are also words or units: ALL, CUP, KGS, TOP.
_CODES = (
    "EUR|USD|GBP|CHF|PLN|CZK|SEK|NOK|DKK|ISK|HUF|RON|BGN|RSD|TRY|UAH|RUB|CAD|AUD|NZD|BRL|MXN|ARS|CLP|COP|UYU|INR|PKR|LKR"
    "|BDT|JPY|CNY|HKD|TWD|SGD|MYR|THB|IDR|PHP|VND|KRW|ZAR|NGN|KES|GHS|AOA|EGP|MAD|XOF|XAF|AED|SAR|QAR|ILS"
    "|TND|KWD|BHD|OMR|JOD"
)
_CODE_OF_NAME = {"euro": "EUR", "euros": "EUR", "zl": "PLN", "kc": "CZK", "ft": "HUF", "rm": "MYR", "lei": "RON"}
CURRENCY_MARK = (
    rf"(?:[€£₹₩₪₺₴₽₱₫฿¥]|(?<![A-Za-z])(?:[A-Z]{{0,2}}\$"
    rf"|(?:{_CODES}|[Ee]uros?|EURO|zł|zl|Kč|Kc|kr\.?|Ft|Fr\.|Rs\.?|RM|lei|FCFA)(?![A-Za-z])))"
)


def currency_named_in(text: str) -> str | None:
    """Return the code of the first currency that the text names, by its code or by a symbol that only it has."""
    marks = re.findall(CURRENCY_MARK, text)
    codes = (
        mark if mark in _CODES.split("|") else CODE_OF_SYMBOL.get(mark) or _CODE_OF_NAME.get(mark.lower())
        for mark in marks
    )
    return next(filter(None, codes), None)
