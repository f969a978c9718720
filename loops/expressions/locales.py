"""Finds the locale that says how numbers and dates are written."""

from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.core import get_global

from common.values.codec import shorten


class Unreadable(ValueError):
    """Text cannot be parsed as the expected number, date or locale."""


class Ambiguous(Unreadable):
    """Text can be parsed in several ways, and a locale would decide between them."""


@lru_cache(maxsize=256)
def find_locale(name: str) -> Locale:
    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise Unreadable(f"{shorten(name)!r} is not a known locale; examples are de_DE and en_US") from None


@lru_cache(maxsize=256)
def country_mistaken_for_locale(name: str) -> str | None:
    """Return an explanation if `name` is a country code that Babel would read as an unrelated language.

    `CA` would be Catalan and `SG` Sango, while `DE` is German either way. `find_locale` accepts them all, because
    published pipelines that have such a name must still compile.
    """
    country = get_global("territory_aliases").get(name, [name])[0]  # UK is GB.
    if country not in find_locale("en").territories or not name.isalpha():
        return None
    language = str(get_global("likely_subtags").get(f"und_{country}", "en")).partition("_")[0]
    if language == name.lower():
        return None
    return f"{name!r} is a country, not a locale; name the language too, as in {language}_{country}"
