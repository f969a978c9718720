"""Ever longer beginnings of a large value, for work that may be able to stop before the end."""

from collections.abc import Iterator
from typing import Any

from common.values.codec import encode

# In bytes of JSON. A member up to this size is never cut.
_SMALL = 1_000
_MIN_STEP, _MAX_STEP = 10_000, 200_000
# An object with up to so many members has all of its keys from the start.
_FEW_MEMBERS = 100


def beginnings(value: Any) -> Iterator[Any]:
    """Yield a copy of the value each time that it has grown by about 5%. The last one may be incomplete too.

    An array or an object that is complete is the original. The others are cut short, or are still empty.
    """
    holder: list[Any] = []
    size, due = 0, _MIN_STEP
    for added in _fill(holder, [value]):
        size += added
        if size >= due:
            yield holder[0]
            due = size + min(max(size // 20, _MIN_STEP), _MAX_STEP)


def _fill(copy: Any, original: Any) -> Iterator[int]:
    """Copy the members of an array or an object, and yield the size of each piece that is added."""
    is_array = type(original) is list
    if not is_array and len(original) <= _FEW_MEMBERS:
        copy |= {key: type(member)() if _is_large(member) else member for key, member in original.items()}
    for key, member in enumerate(original) if is_array else original.items():
        if is_array:
            copy.append(None)
        if is_large := _is_large(member):
            copy[key] = type(member)()
            yield from _fill(copy[key], member)
        copy[key] = member
        yield 0 if is_large else len(encode(member)) + 1


def _is_large(value: Any) -> bool:
    return type(value) in (list, dict) and len(encode(value)) > _SMALL
