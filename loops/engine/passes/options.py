"""What a container tells the pass runner, and what the runner keeps of each pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from loops.contract.fields import Condition, Expression
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FAILED, Error, Finding, Outcome
from loops.contract.pass_limits import PassLimits


@dataclass
class Items:
    """What a container's passes go through."""

    at: Callable[[int], Any]
    # The most passes to run, and how many more a limit has cut off.
    count: int
    omitted: int = 0
    # How many elements each pass takes, if the passes are told their `offset`.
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
        offset = {} if self.stride is None else {"offset": index * self.stride}
        is_last = index == self.count - 1
        return {"item": self.at(index), "index": index, **offset, "isFirst": index == 0, "isLast": is_last}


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


class Summary(msgspec.Struct, omit_defaults=True):
    """The result of one pass. `Pass.summary` stores it, so its field names cannot change."""

    attempts: int = 1
    # The milliseconds that the current attempt had taken when the pass began to wait.
    spent_ms: int = 0
    result: Any = None
    error: Error | None = None
    # The error fails the container whatever its `onError` says.
    is_fatal: bool = False
    # `until` was true.
    breaks: bool = False
    findings: list[Finding] = []
    # Its changes to shared variables.
    assigned: dict[str, Any] = {}
    appended: dict[str, list[Any]] = {}
    # Its pending effects, each as [node, path, effect].
    effects: list[Any] = []
    acted: bool = False
    # The keys that it read, as `Reads.as_json` gives them.
    reads: dict[str, Any] | None = None

    @property
    def status(self) -> str:
        return FAILED if self.error else COMPLETED

    def describe(self, index: int, item: Any) -> dict[str, Any]:
        """Build the pass's element of `payload.passes`."""
        outcome = {"status": self.status, "attempts": self.attempts, "result": self.result, "error": self.error}
        return {"index": index, "item": item, **outcome}


class BodyStep(msgspec.Struct, gc=False):
    """A step of a buffered pass. A Loop makes thousands, so its times are plain seconds since the epoch."""

    node: GraphNode
    outcome: Outcome
    started_at: float
    finished_at: float
    after_failure: bool
