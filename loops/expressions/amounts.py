"""Parses amounts as people write them, such as `1.234,50 €` or `(12.50)`."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache

from babel.numbers import get_decimal_symbol, list_currencies

from common.values.arithmetic import negate
from common.values.codec import shorten
from common.values.limits import MAX_DIGITS, find_excess
from loops.expressions.locales import Ambiguous, Unreadable, country_mistaken_for_locale, find_locale

_LOCAL_CURRENCIES = "euro euros kr dkr nkr skr zł zl kč ft lei лв грн fr sfr rs rp rm r tl kn din 円 元 원"
_SCALES = "K T TSD L CR M MM MN MLN MIO MD MRD MLD MIL B BIL BN G"
_HUNDREDTHS = "\N{CENT SIGN}\N{FULLWIDTH CENT SIGN}\N{MILL SIGN}"
_TO_ASCII = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{HYPHEN}\N{FIGURE DASH}\N{EN DASH}\N{EM DASH}", "-")
    | dict.fromkeys("\N{RIGHT SINGLE QUOTATION MARK}\N{MODIFIER LETTER APOSTROPHE}", "'")
    | dict.fromkeys("\N{LEFT-TO-RIGHT MARK}\N{RIGHT-TO-LEFT MARK}\N{ZERO WIDTH SPACE}", "")
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{FIGURE SPACE}", " ")
    # The full-width digits and marks of East Asian keyboards.
    | {chr(0xFEE0 + ord(plain)): plain for plain in "0123456789.,-+()"}
)
_PLAIN = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,2})?")
# A fast path for most of the other amounts in a large table.
_WITH_CENTS = re.compile(
    r"[$€£]?(?P<whole>[0-9]{1,30}|[1-9][0-9]{0,2}(?P<group>[.,])[0-9]{3}(?:(?P=group)[0-9]{3}){0,8})"
    r"(?!(?P=group))(?P<mark>[.,])(?P<cents>[0-9]{1,2})(?:\s?[$€£])?"
)
_PARTS = re.compile(
    r"(?P<before>(?:[^\W\d]+\.|[^0-9.,])*+)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    r"(?:[.,](?P<no_cents>-{0,2}))?(?P<after>[^0-9]*)"  # "12,-" is twelve and no cents.
)
# French shops write 12.50 euros as "12€50".
_SIGN_AS_MARK = re.compile(r"(?<=[0-9]) ?([€$£]) ?([0-9]{2})(?=\)?$)")
_CREDIT_OR_DEBIT = re.compile(r"(?:CR|DR)\.?", re.IGNORECASE)
_WORD = re.compile(r"[^-+()\s]+")
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_AMBIGUOUS_DIGITS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
# Groups of three, or India's groups of two before the last.
_GROUPED = re.compile(r"[0-9]*|[1-9][0-9]{0,2}([.,' ])(?:[0-9]{3}\1)*[0-9]{3}|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")


@lru_cache(maxsize=256)
def decimal_mark_of_locale(locale: str) -> str:
    return get_decimal_symbol(find_locale(locale))


def group_marks_of_locale(locale: str) -> frozenset[str]:
    """Return the locale's thousands separators."""
    return _symbols(locale, "group", "currencyGroup")


@lru_cache(maxsize=512)
def _symbols(locale: str, *names: str) -> frozenset[str]:
    symbols = find_locale(locale).number_symbols["latn"]
    return frozenset(symbols[name] for name in names if name in symbols)


def read_amount(text: str, decimal_mark: str | None = None) -> Decimal:
    """Parse an amount. `decimal_mark` is used only for ambiguous ones, such as `1,234` and `1.234`.

    Without it, the only ambiguous form that is accepted is a bare `1.234`. It is read as a decimal, since that is how
    programs write numbers.
    """
    if _PLAIN.fullmatch(text):
        return Decimal(text)
    if with_cents := _WITH_CENTS.fullmatch(text):
        return Decimal(f"{with_cents['whole'].replace('.', '').replace(',', '')}.{with_cents['cents']}")
    sign, digits, exponent = _split(text)
    if _AMBIGUOUS_DIGITS.fullmatch(digits) and not exponent:
        if decimal_mark is None and ("," in digits or _words_around(text)):
            raise ambiguous_amount(text)
        mark = decimal_mark or "."
    else:
        mark = _evident_mark(digits)
    whole, _, fraction = digits.partition(mark) if mark else (digits, "", "")
    if not _GROUPED.fullmatch(whole) or (fraction and not fraction.isdigit()):
        raise _not_a_number(text)
    literal = (re.sub("[^0-9]", "", whole) or "0") + (fraction and f".{fraction}") + exponent
    if excess := find_excess(literal.encode()):
        raise Unreadable(f"{shorten(text)!r} {excess.cause}")
    return Decimal(negate(Decimal(literal))) if sign < 0 else Decimal(literal)


def read_local_amount(text: str, locale: str | None, shown: Collection[str] = ()) -> Decimal:
    """Parse an amount using the locale and `shown`, the decimal marks evident in its document's other figures."""
    if not is_ambiguous(text):
        return read_amount(text)
    if locale:
        return read_amount(text, _decimal_mark_for(text, locale, shown))
    if len(shown) > 1:
        raise ambiguous_amount(text, "other figures have decimal points and commas, so set a locale to say which")
    return read_amount(text, min(shown, default=None))


def _decimal_mark_for(text: str, locale: str, shown: Collection[str]) -> str:
    """Choose the decimal mark for an ambiguous amount.

    Its only mark counts as a thousands separator only if the locale uses it as one.
    """
    if mistake := country_mistaken_for_locale(locale):
        raise ambiguous_amount(text, mistake)
    lone, other = (",", ".") if "," in _split(text)[1] else (".", ",")
    if lone in group_marks_of_locale(locale):
        mark = other
    elif lone in _symbols(locale, "decimal", "currencyDecimal") or set(shown) == {lone}:
        mark = lone
    else:
        raise ambiguous_amount(
            text, f"the locale {locale} does not use {lone!r} in numbers, so set the sender's locale"
        )
    if shown and mark not in shown:
        cause = f"the other figures do not use the decimal mark of the locale {locale}, so set the sender's locale"
        raise ambiguous_amount(text, cause)
    return mark


def ambiguous_amount(text: str, advice: str = "set a locale to say which") -> Ambiguous:
    """Build the error for an amount such as `1,234`, with both of its readings."""
    digits = _split(text)[1]
    return Ambiguous(f"{text!r} can mean {re.sub('[.,]', '', digits)} or {digits.replace(',', '.')}; {advice}")


def is_ambiguous(text: str) -> bool:
    """Return whether the amount's value depends on the decimal mark, as with `1,234` and `1.234`."""
    if _PLAIN.fullmatch(text) or _WITH_CENTS.fullmatch(text):
        return False
    with suppress(Unreadable):
        _, digits, exponent = _split(text)
        return bool(_AMBIGUOUS_DIGITS.fullmatch(digits)) and not exponent
    return False


def evident_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks that these amounts prove: `2,50` proves the comma, and so does `1.234.567`."""
    marks: set[str] = set()
    for text in texts:
        if _PLAIN.fullmatch(text):
            marks.update("." if "." in text else "")
        elif with_cents := _WITH_CENTS.fullmatch(text):
            marks.add(with_cents["mark"])
        elif not is_ambiguous(text) and not _SIGN_AS_MARK.search(text):
            with suppress(Unreadable):
                read_amount(text)
                digits = _split(text)[1]
                marks.update(_evident_mark(digits) or ("," if "." in digits else "." if "," in digits else ""))
    return marks


def _evident_mark(digits: str) -> str:
    """Return the last point or comma, or "" if it is repeated and therefore a thousands separator."""
    marks = re.findall("[.,]", digits)
    return marks[-1] if marks and marks.count(marks[-1]) == 1 else ""


def _match_parts(text: str) -> re.Match[str]:
    """Normalize an amount's characters, and split it into the groups of `_PARTS`."""
    if len(text) >= 3 * MAX_DIGITS:
        raise _not_a_number(text)
    plain = text.translate(_TO_ASCII).strip()
    if infix := _SIGN_AS_MARK.search(plain):
        whole, rest = plain[: infix.start()], plain[infix.end() :]
        plain = f"{whole}{',' if '.' in whole else '.'}{infix[2]} {infix[1]}{rest}"
    if not (parts := _PARTS.fullmatch(plain)):
        raise _not_a_number(text)
    return parts


def _words_around(text: str) -> list[str]:
    """Return the words before and after the digits, without the sign."""
    parts = _match_parts(text)
    return _WORD.findall(f"{parts['before']} {parts['after']}")


def _split(text: str) -> tuple[int, str, str]:
    """Split an amount into its sign, its digits with their marks, and its exponent."""
    parts = _match_parts(text)
    around = f"{parts['before']} {parts['after']}"
    sign, words = _SIGNS.get(re.sub(r"[^-+()]", "", around)), _WORD.findall(around)
    if any(map(_CREDIT_OR_DEBIT.fullmatch, words)):
        raise Unreadable(
            f"{shorten(text)!r} is marked as a credit or a debit, and conventions differ on which is negative."
            " Read it as text, and set the sign with an expression such as"
            " {{ amount | upper | replace('CR', '-') | replace('DR', '') | number }}"
        )
    is_enclosed = "(" not in parts["after"] and ")" not in parts["before"]
    if sign is None or not is_enclosed or not all(map(_is_currency, words)):
        raise _not_a_number(text)
    digits = parts["digits"]
    if parts["no_cents"] and _AMBIGUOUS_DIGITS.fullmatch(digits):
        digits = re.sub("[.,]", "", digits)
    return sign, digits, parts["exponent"] or ""


@cache
def currency_codes() -> frozenset[str]:
    return frozenset(list_currencies())


@cache
def _currency_names() -> frozenset[str]:
    return frozenset(code.lower() for code in currency_codes()) | frozenset(_LOCAL_CURRENCIES.split())


def _is_currency(word: str) -> bool:
    """Return whether a word names a currency.

    Other words are refused, because those in "12k", "12 M€", "99¢" and "12 CR" change the amount.
    """
    letters = "".join(c for c in word if unicodedata.category(c) != "Sc" or c in _HUNDREDTHS)
    if letters != word:
        is_scale = letters.removesuffix("US") in _SCALES.split()
        is_country = word.startswith(letters) and letters.isupper() and len(letters) <= 3 and not is_scale
        return not letters or is_country
    return word.lower().removesuffix(".") in _currency_names()


def _not_a_number(text: str) -> Unreadable:
    return Unreadable(f"{shorten(text)!r} is not a number")
