"""Computes the line chart of one numeric field over a key's entries."""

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
    """The line of `field`. `fields` lists all the fields that could be charted."""

    field: str
    fields: list[str]
    points: list[Point]
    least: Number
    greatest: Number


def build_chart(entries: Sequence[Entry], field: str) -> Chart | None:
    """Chart `field`, or else the first numeric field, over `entries`, which are oldest first.

    Return None if no field has at least two numbers.
    """
    series: dict[str, list[tuple[datetime, Number]]] = {}
    for entry in entries:
        for name, number in _numeric_fields(entry.value).items():
            series.setdefault(name, []).append((entry.created_at, number))
    fields = [name for name, found in series.items() if len(found) > 1][:_MAX_FIELDS]
    if not fields:
        return None
    field = field if field in fields else fields[0]
    moments, numbers = zip(*series[field], strict=True)
    # The points are evenly spaced. Documents come in batches, whose entries would overlap on a time axis.
    xs, ys = _scale_to_percent(range(len(numbers))), _scale_to_percent([-number for number in numbers])
    points = [Point(*each) for each in zip(xs, ys, numbers, moments, strict=True)]
    return Chart(field, fields, points, min(numbers), max(numbers))


def _numeric_fields(value: Any) -> dict[str, Number]:
    fields = value if isinstance(value, dict) else {"value": value}
    return {name: field for name, field in fields.items() if type(field) in NUMBER_TYPES}


def _scale_to_percent(numbers: Sequence[Number]) -> list[str]:
    least, span = min(numbers), Decimal(max(numbers) - min(numbers))
    return [f"{(number - least) * 100 / span:.2f}" if span else "50" for number in numbers]
