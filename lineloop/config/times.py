"""Reads and checks the settings that concern time."""

from zoneinfo import ZoneInfo

from django.core.exceptions import ImproperlyConfigured

from lineloop.config.environment import env


def recovery_seconds() -> float:
    try:
        # Not env.float, which drops what it does not understand: it reads "5m" as 5, and "86,400" as 86.4.
        seconds = float(env.str("LINELOOP_RECOVERY_SECONDS", "30"))
    except ValueError:
        seconds = 0
    if not 1 <= seconds <= 86_400:
        raise ImproperlyConfigured("LINELOOP_RECOVERY_SECONDS must be a number from 1 to 86400.")
    return seconds


def time_zone() -> str:
    try:
        return ZoneInfo(env.str("LINELOOP_TIME_ZONE", "UTC")).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured("LINELOOP_TIME_ZONE must name a time zone, such as Europe/Berlin.") from None
