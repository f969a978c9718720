"""Keeps `metadata.places` true when a person corrects a reading."""

from collections.abc import Iterator
from typing import Any

from common.values.alignment import changed_items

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
        for old_index, new_index in _same_items(before, after):
            yield from _unchanged(before[old_index], after[new_index], (*old, old_index), (*new, new_index))


def _same_items(before: list[Any], after: list[Any]) -> Iterator[tuple[int, int]]:
    """Yield the old and the new index of each item that has stayed, with at most one of its fields edited.

    An item with more edits may be another line of the page, which shares only a quantity or a tax rate with it.
    """
    changed = list(changed_items(before, after))
    old_changed, new_changed = {old for old, _ in changed}, {new for _, new in changed}
    yield from zip(
        (index for index in range(len(before)) if index not in old_changed),
        (index for index in range(len(after)) if index not in new_changed),
        strict=True,
    )
    for old, new in changed:
        if old is not None and new is not None and _differs_in_one_field(before[old], after[new]):
            yield old, new


def _differs_in_one_field(before: Any, after: Any) -> bool:
    are_objects = isinstance(before, dict) and isinstance(after, dict)
    return are_objects and sum(before.get(key) != after.get(key) for key in before | after) <= 1
