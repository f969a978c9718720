"""What a container tells the pass runner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from loops.contract.fields import Condition, Expression
from loops.contract.pass_limits import PassLimits


@dataclass
class Items:
    """What a container's passes go through."""

    at: Callable[[int], Any]
    # The most passes to run, and how many more a limit has cut off.
    count: int
    omitted: int = 0
    # The elements for each pass, from which its `offset` is worked out. With None, a pass has no `offset`.
    stride: int | None = None
    # The number of passes is not known in advance.
    is_open: bool = False
    # They are pages of a Store, and too large to list in the container's payload.
    are_pages: bool = False
    # JSON from which the container can make the same items again, whatever has changed since.
    state: Any = None

    @property
    def total(self) -> int | None:
        return None if self.is_open else self.count

    def payload(self, index: int) -> dict[str, Any]:
        """Build the container's payload as a pass sees it."""
        item, is_last = self.at(index), index == self.count - 1
        if self.stride is None:
            return {"item": item, "index": index, "isFirst": index == 0, "isLast": is_last}
        return {"item": item, "index": index, "offset": index * self.stride, "isFirst": index == 0, "isLast": is_last}


class PassOptions(NamedTuple):
    on_error: Literal["stop", "report", "continue"]
    until: Condition | None = None
    collect: Expression | None = None
    concurrency: int = 1
    # Builds a pass's limits from those of the enclosing pass.
    new_limits: Callable[[PassLimits | None], PassLimits] | None = None
    max_findings: int | None = None
    # The passes ask about the same keys until those change, so only the last one's reads need be current.
    polls: bool = False
