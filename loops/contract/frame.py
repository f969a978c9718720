"""What a node is given: the names that its expressions read, the Stores, and its place in the run."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from loops.contract.context import RunContext, StepLog
from loops.contract.outcome import Error, Failed, Finding, PassPath, Place
from loops.contract.pass_limits import PassLimits
from loops.contract.source_rows import row_of
from loops.expressions.compiler import Scope
from stores.view import StoreView

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan
    from loops.models import Run


class Findings(msgspec.Struct, eq=False, gc=False):
    """The findings so far, as `run.findings` lists them. A pass and its container each collect their own."""

    outer: "Findings | None" = None
    own: list[Finding] = []

    def __iter__(self) -> Iterator[Finding]:
        yield from self.outer or ()
        yield from self.own


class Frame(msgspec.Struct, eq=False):
    """The state of one walk through one graph: the top level, or one pass of a container."""

    context: RunContext
    stores: StoreView
    scope: Scope
    path: PassPath = ()
    # The node that is running.
    node: "GraphNode" = None  # type: ignore[assignment]
    # The first failure that no edge has recovered from.
    failure: Error | None = None
    # The names that have no true value, because a dry run has skipped a step.
    unknown: set[str] = set()
    # The journal that saves this walk's steps. A buffered pass has none.
    journal: StepLog | None = None

    # The remaining fields are set only in a pass.
    limits: PassLimits | None = None
    # The failure of an enclosing walk, if the container runs on its failure branch.
    outer_failure: Error | None = None
    # The container commits all of its writes or none.
    is_atomic: bool = False
    variables_at_start: dict[str, Any] | None = None

    @property
    def run(self) -> "Run":
        return self.context.run

    @property
    def plan(self) -> "Plan":
        return self.context.plan

    @property
    def nearest_failure(self) -> Error | None:
        return self.failure or self.outer_failure

    @property
    def has_failed(self) -> bool:
        return self.nearest_failure is not None

    @property
    def holds_writes(self) -> bool:
        """Whether this walk's writes are pending, and would be dropped if it failed."""
        return self.is_atomic or (self.context.policy.holds_writes and not self.has_failed)

    @property
    def seconds_left(self) -> float:
        """The time until the pass times out. A failure branch has no limit, since it may report the time-out."""
        return self.limits.seconds_left() if self.limits and not self.failure else math.inf

    @property
    def item_index(self) -> int | None:
        return self.path[-1] if self.path else None

    def finding(self, severity: str, message: str, field: str | None = None) -> Finding:
        """Build a finding about the running node and its item."""
        return {"severity": severity, **self._place(), "field": field, "message": message}

    def failed(self, code: str, message: str, **fields: Any) -> Failed:
        """Build the running node's failed outcome."""
        return Failed(error={"code": code, "message": message, **self._place()}, **fields)

    def timed_out(self, **fields: Any) -> Failed:
        """Build the outcome of a step whose pass is out of time."""
        assert self.limits
        return self.failed("timeout", self.limits.timeout_message(), **fields | {"is_transient": True})

    def fail(self, error: Error | None) -> None:
        """Mark the walk as failed. If that drops its writes, its changes to shared variables are undone too."""
        if self.variables_at_start and self.holds_writes:
            self.scope["vars"] = self.scope["vars"] | self.variables_at_start
        self.failure = self.failure or error

    def _place(self) -> Place:
        place: Place = {"node": self.node.name, "itemIndex": self.item_index, "itemPath": list(self.path)}
        container = self.node.parent and self.scope.get(self.node.parent.name)
        if container and (row := row_of(container["payload"]["item"], self.scope, self.context)):
            place["row"] = row
        return place


def scope_value(payload: Any, metadata: dict[str, Any] | None, error: Error | None = None) -> dict[str, Any]:
    """Build the object that expressions see under a node's name."""
    return {"payload": payload, "metadata": metadata or {}, "success": error is None, "error": error}


def path_text(path: PassPath) -> str:
    """Write a frame's path as the database has it, such as "3.1"."""
    return ".".join(map(str, path))


def parse_path(text: str) -> PassPath:
    return tuple(map(int, text.split("."))) if text else ()
