"""Where an error or a finding is, in the words of a list."""

from typing import Any

from loops.definitions.publishing import plan_of
from loops.runs.wording import place_in


def place_of(fault: Any, version_id: int) -> str:
    """Such as "Line 113 in pass 2", or empty outside a container. A file's row says more to people than either."""
    if "row" in fault:
        return f"Row {fault['row']}"
    return place_in(plan_of(version_id).nodes[fault["node"]], fault["itemPath"]) if fault["itemPath"] else ""
