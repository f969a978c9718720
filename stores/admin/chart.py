"""One number of a key's entries in their order, as the coordinates of a line."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from common.values.arithmetic import NUMBER_TYPES, Number
from stores.models import Entry

_MAX_FIELDS = 12


class Point(NamedTuple):
    # Percentages of the plot, from its top left.
    x: str
    y: str
    number: Number
    moment: datetime


class Chart(NamedTuple):
    field: str
    fields: list[str]
    points: list[Point]
    least: Number
    greatest: Number


def chart_of(entries: Sequence[Entry], field: str) -> Chart | None:
    """`entries` are oldest first. None unless a field has two numbers to compare."""
    series: dict[str, list[tuple[datetime, Number]]] = {}
    for entry in entries:
        for name, number in _numbers(entry.value).items():
            series.setdefault(name, []).append((entry.created_at, number))
    fields = [name for name, found in series.items() if len(found) > 1][:_MAX_FIELDS]
    if not fields:
        return None
    field = field if field in fields else fields[0]
    moments, numbers = zip(*series[field], strict=True)
    # In even steps. Documents come in batches, whose entries would lie on top of each other on a scale of time.
    across, down = _spread(range(len(numbers))), _spread([-number for number in numbers])
    points = [Point(*each) for each in zip(across, down, numbers, moments, strict=True)]
    return Chart(field, fields, points, min(numbers), max(numbers))


def _numbers(value: Any) -> dict[str, Number]:
    fields = value if isinstance(value, dict) else {"value": value}
    return {name: field for name, field in fields.items() if type(field) in NUMBER_TYPES}


def _spread(numbers: Sequence[Number]) -> list[str]:
    least, span = min(numbers), Decimal(max(numbers) - min(numbers))
    return [f"{(number - least) * 100 / span:.2f}" if span else "50" for number in numbers]
