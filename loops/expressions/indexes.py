"""Remembers the members of the long arrays that a thread searches again and again. An array never changes."""

import threading
from collections.abc import Callable
from typing import Any

_MIN_LENGTH = 50
_MAX_ARRAYS = 16


class _Searched(threading.local):
    def __init__(self) -> None:
        # By the array's id, with the latest search last. The array is held, so that no other one gets its id.
        self.arrays: dict[int, tuple[list[Any], set[Any] | None]] = {}


_searched = _Searched()


def index_of(array: list[Any], key: Callable[[Any], Any]) -> set[Any] | None:
    """Return the keys of the array's members. Return None if a scan is quicker: it is short, or not searched before."""
    if len(array) < _MIN_LENGTH:
        return None
    arrays, index = _searched.arrays, None
    if earlier := arrays.pop(id(array), None):
        index = earlier[1] or set(map(key, array))
    arrays[id(array)] = array, index
    if len(arrays) > _MAX_ARRAYS:
        del arrays[next(iter(arrays))]
    return index


def forget_indexes() -> None:
    """Free the memory of this thread's arrays. Call it when a run stops."""
    _searched.arrays.clear()
