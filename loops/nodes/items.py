"""Helpers for nodes that iterate over a list themselves, and expose each element to their expressions as `item`."""

import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, TypeVar

from loops.contract.fields import Condition, Expression
from loops.contract.frame import Frame
from loops.engine.watchdog import Watchdog
from loops.expressions.compiler import Scope
from loops.expressions.errors import ExpressionError
from loops.expressions.operators import identity

Result = TypeVar("Result")


class ItemCondition(Condition):
    """A condition that may read `item`."""

    extra_names = frozenset({"item"})


class ItemValue(Expression):
    """An expression that may read `item`."""

    extra_names = frozenset({"item"})


def for_each(items: Iterable[Any], frame: Frame, work: Callable[[Scope], Result], label: str) -> list[Result]:
    """Call `work` once per item, with `item` in its scope, and return the results.

    An ExpressionError is raised again with the item's position, as `label[index]`.
    """
    results, scope, watchdog = [], dict(frame.scope), Watchdog(frame.context)
    for index, scope["item"] in enumerate(items):
        watchdog.check()
        try:
            results.append(work(scope))
        except ExpressionError as error:
            raise ExpressionError(f"At {label}[{index}]: {error}") from None
    return results


def comparable(key: Any) -> Any:
    """Return a hashable form of a key, which is the same for keys that should match.

    Numbers are compared as text, because a CSV file has "7" where JSON has 7 or 7.0.
    """
    if type(key) is list:
        return tuple(map(comparable, key))
    if type(key) is int:
        return str(key)
    if type(key) is Decimal:
        text = f"{key:f}" if key else "0"
        return text.rstrip("0").removesuffix(".") if "." in text else text
    return unicodedata.normalize("NFC", key) if type(key) is str else (None, identity(key))
