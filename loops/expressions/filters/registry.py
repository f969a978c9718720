"""The table of filters by name, and the `default` filter."""

from collections.abc import Callable
from typing import Any, TypeVar

from common.values.paths import MISSING

Filter = TypeVar("Filter", bound=Callable[..., Any])

FILTERS: dict[str, Callable[..., Any]] = {}


def register(function: Filter) -> Filter:
    """Register a filter under its function's name, less a trailing underscore that avoids a Python built-in."""
    FILTERS[function.__name__.removesuffix("_")] = function
    return function


@register
def default(value: Any, default_value: Any = "") -> Any:
    return default_value if value is None or value is MISSING else value
