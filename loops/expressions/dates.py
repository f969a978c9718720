"""Parses dates as people write them. A time and its zone are ignored, so the result is the day as written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

from common.values.codec import shorten
from loops.expressions.locales import Ambiguous, Unreadable, country_mistaken_for_locale, find_locale

_ORDERS = ("dmy", "mdy", "ymd")
_LANGUAGES = ("en", "de", "de_AT", "fr", "es", "it", "nl", "pt", "sv", "da", "nb", "pl", "cs", "ro")
_MAX_LENGTH = 80
_TIME = re.compile(
    r"(?:t|,? +(?:at |um )?)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)? ?(?:[ap]\.?m\.?|uhr)?"
    r" ?(?:z|utc|gmt|[a-z]{1,3}t)? ?(?:[-+][0-9]{2}(?::?[0-9]{2})?)?$"
    r"|(?<=[0-9]{4}-[0-9]{2}-[0-9]{2})(?:z|[-+][0-9]{2}:[0-9]{2})$"
)
_COMPACT = re.compile(r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})")
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+|[^-./,'\s]")
_FILLERS = frozenset(["st", "nd", "rd", "th", "of", "the", "er", "de", "del", "den", "le", "r", "年", "月", "日"])


@lru_cache(maxsize=256)
def order_of_locale(locale: str) -> str:
    """Return the order in which the locale writes day, month and year, such as "dmy"."""
    pattern = re.sub("'[^']*'", "", find_locale(locale).date_formats["short"].pattern)
    return "".join(dict.fromkeys(re.findall("[dmy]", pattern.lower())))


def read_date(text: str, locale: str | None = None, orders: frozenset[str] = frozenset()) -> str:
    """Parse a date and return it in ISO format.

    Without a locale, `orders` resolves an ambiguous date. It holds the orders that the surrounding dates allow.
    """
    found = readings(text, locale)
    mistake = locale and country_mistaken_for_locale(locale)
    if locale and not mistake and len(found) and "" not in found:
        order = order_of_locale(locale)
        if order not in found:
            raise Unreadable(f"{text!r} is not a date in the locale {locale}, which writes {'-'.join(order)}")
        return found[order]
    if not found:
        raise Unreadable(f"{shorten(text)!r} is not a date")
    dates = sorted({found[order] for order in orders & found.keys()} or set(found.values()))
    if len(dates) > 1:
        raise Ambiguous(f"{text!r} can mean {' or '.join(dates)}; {mistake or 'set a locale to say which'}")
    return dates[0]


def possible_date_orders(texts: Iterable[str]) -> frozenset[str]:
    """Return the orders in which all of these dates are valid. The set is empty if they contradict each other."""
    orders = frozenset(_ORDERS)
    for found in map(readings, texts):
        if found and "" not in found:
            orders &= found.keys()
    return frozenset(orders)


def readings(text: str, locale: str | None = None) -> dict[str, str]:
    """Return the ISO date for each order in which the text is valid. The order is "" if the locale does not matter."""
    if len(text) > _MAX_LENGTH:
        return {}
    bare = _TIME.sub("", _fold(text).strip())
    tokens = list(compact.groups()) if (compact := _COMPACT.fullmatch(bare)) else _TOKEN.findall(bare)
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    months, weekdays = _month_and_weekday_names(locale)
    words = [token for token in tokens if token not in numbers and token not in _FILLERS]
    # "mar" is a month, and also Tuesday in several languages.
    if len(words) + len(numbers) > 3 and words and words[0] in weekdays:
        del words[0]
    if len(numbers) == 3 and not words:
        orders = {"": "ymd"} if len(numbers[0]) == 4 else {order: order for order in _ORDERS}
    elif len(numbers) == 2 and len(words) == 1 and words[0] in months:
        orders = {"": "ydm" if len(numbers[0]) == 4 else "dym"}
        numbers.append(str(months[words[0]]))
    else:
        return {}
    dates = {name: _iso_date(**dict(zip(order, numbers, strict=True))) for name, order in orders.items()}
    return {name: iso_date for name, iso_date in dates.items() if iso_date}


def _iso_date(y: str, m: str, d: str) -> str | None:
    if len(y) not in (2, 4) or len(m) > 2 or len(d) > 2:
        return None
    century = 0 if len(y) == 4 else 2000 if int(y) < 69 else 1900
    try:
        return date(century + int(y), int(m), int(d)).isoformat()
    except ValueError:
        return None


def _fold(text: str) -> str:
    """Remove case and accents."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(c))


@lru_cache(maxsize=64)
def _month_and_weekday_names(locale: str | None) -> tuple[dict[str, int], frozenset[str]]:
    """Return the month numbers by name, and the names of the weekdays, in the usual languages and the locale's."""
    meanings: dict[str, set[int]] = defaultdict(set, sept={9}, mrz={3}, maerz={3})
    weekdays = set()
    for language in map(find_locale, [*_LANGUAGES, locale or "en"]):
        for width in ("wide", "abbreviated"):
            weekdays |= {_fold(name).strip(".") for name in language.days["format"][width].values()}
            for use in ("format", "stand-alone"):
                for number, name in language.months[use][width].items():
                    meanings[_fold(name).strip(".")].add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}, frozenset(weekdays)
