"""Keeps `metadata.places` true when a person corrects a reading."""

from collections.abc import Iterator
from typing import Any

from common.values.alignment import matching_items

Path = tuple[str | int, ...]


def places_after_correction(places: dict[str, Any], before: Any, after: Any) -> dict[str, Any]:
    """Return the places of the values that are unchanged, under the paths that those values have now."""
    moves = ((".".join(map(str, old)), ".".join(map(str, new))) for old, new in _unchanged(before, after, (), ()))
    return {new: places[old] for old, new in moves if old in places}


def _unchanged(before: Any, after: Any, old: Path, new: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the old and the new path of each value that is in both."""
    if before == after:
        yield old, new
    if isinstance(before, dict) and isinstance(after, dict):
        for key in (key for key in before if key in after):
            yield from _unchanged(before[key], after[key], (*old, key), (*new, key))
    elif isinstance(before, list) and isinstance(after, list):
        for old_index, new_index in matching_items(before, after):
            if _is_same_item(before[old_index], after[new_index]):
                yield from _unchanged(before[old_index], after[new_index], (*old, old_index), (*new, new_index))


def _is_same_item(before: Any, after: Any) -> bool:
    """Allow one edited field. An item with more may be another line, which shares only a quantity or a tax rate."""
    if isinstance(before, dict) and isinstance(after, dict):
        return sum(before.get(key) != after.get(key) for key in before | after) <= 1
    return before == after
