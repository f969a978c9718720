"""Links within a run's page."""

from typing import Any

from django.utils.http import urlencode


def link_to(node: str, item_path: Any = ()) -> str:
    """Build the query string that opens the run page at this node and pass. Its numbers count from 1."""
    numbers = [str(index + 1) for index in item_path]
    parts = {"node": node, "within": ".".join(numbers[:-1]), "line": "".join(numbers[-1:])}
    return "?" + urlencode({key: value for key, value in parts.items() if value})
