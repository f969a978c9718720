from functools import lru_cache

from babel import Locale, UnknownLocaleError

from stores.values.codec import shorten


class Unreadable(ValueError):
    """Text that is not the number or date that it should be."""


class Ambiguous(Unreadable):
    """Text with several readings, which a locale would settle."""


@lru_cache(maxsize=256)
def find_locale(name: str) -> Locale:
    try:
        return Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise Unreadable(f"{shorten(name)!r} is not a known locale; examples are de_DE and en_US") from None
