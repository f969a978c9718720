"""What a node is given: the names that its expressions read, the Stores, and its place in the run."""

import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from loops.contract.outcome import FAILED, Error, Finding, Outcome, Place
from loops.contract.source_rows import row_of
from loops.engine.attempts import Attempts
from loops.expressions.compiler import Scope
from stores.view import StoreView

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan
    from loops.engine.journal import Journal
    from loops.models import Run


class Findings:
    """The findings so far. A container collects its own, and hands them on as its step's."""

    def __init__(self, outer: "Findings | None" = None) -> None:
        self.outer = outer
        self.own: list[Finding] = []

    def __iter__(self) -> Iterator[Finding]:
        yield from self.outer or ()
        yield from self.own


class Frame(msgspec.Struct, eq=False):
    """One walk through one graph: the top level, or one pass of a container."""

    run: "Run"
    plan: "Plan"
    stores: StoreView
    scope: Scope
    # The item's index in each enclosing container.
    path: tuple[int, ...] = ()
    # The node that is running.
    node: "GraphNode" = None  # type: ignore[assignment]
    # The first failure that no edge has recovered.
    failure: Error | None = None
    # In a dry run: the names that are without a true value.
    passed_over: Collection[str] = ()
    # None in a body whose steps are not committed one by one.
    journal: "Journal | None" = None
    # The rest is of a Repeat's pass.
    attempts: Attempts | None = None
    # That of a walk around it, on whose failure branch it runs.
    outer_failure: Error | None = None
    # Its steps are not committed, but become part of the Repeat's.
    in_memory: bool = False
    shared_at_start: dict[str, Any] | None = None

    @property
    def nearest_failure(self) -> Error | None:
        return self.failure or self.outer_failure

    @property
    def has_failed(self) -> bool:
        return self.nearest_failure is not None

    @property
    def holds_writes(self) -> bool:
        return self.plan.holds_writes and not self.has_failed

    @property
    def seconds_left(self) -> float:
        """A failure branch is not cut short: it may be what reports the time-out."""
        return self.attempts.seconds_left() if self.attempts and not self.failure else math.inf

    @property
    def item_index(self) -> int | None:
        return self.path[-1] if self.path else None

    def _place(self) -> Place:
        place: Place = {"node": self.node.name, "itemIndex": self.item_index, "itemPath": list(self.path)}
        container = self.node.parent and self.scope.get(self.node.parent.name)
        if container and (row := row_of(container["payload"]["item"], self.scope, self.run.cache)):
            place["row"] = row
        return place

    def finding(self, severity: str, message: str, field: str | None = None) -> Finding:
        return {"severity": severity, **self._place(), "field": field, "message": message}

    def failed(self, code: str, message: str, **outcome: Any) -> Outcome:
        return Outcome(status=FAILED, error={"code": code, "message": message, **self._place()}, **outcome)

    def fail(self, error: Error | None) -> None:
        """A pass whose writes are dropped drops its changes to shared variables too, or a total would count them."""
        if self.shared_at_start and self.holds_writes:
            self.scope["vars"] = self.scope["vars"] | self.shared_at_start
        self.failure = self.failure or error

    def timed_out(self, **outcome: Any) -> Outcome:
        assert self.attempts
        return self.failed("timeout", self.attempts.timeout_message(), **outcome | {"is_transient": True})

    def inner_scope(self) -> tuple[Scope, list[Finding]]:
        """A scope for a container's passes, and the list in which their findings gather."""
        findings = Findings(self.scope["run"]["findings"])
        return {**self.scope, "run": {**self.scope["run"], "findings": findings}}, findings.own


def entry(payload: Any, metadata: dict[str, Any] | None, error: Error | None = None) -> dict[str, Any]:
    """A node as expressions read it."""
    return {"payload": payload, "metadata": metadata or {}, "success": error is None, "error": error}


def path_text(path: tuple[int, ...]) -> str:
    return ".".join(map(str, path))


def parse_path(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("."))) if text else ()


def reported(error: Error, findings: list[Finding]) -> list[Finding]:
    """What a failed pass's findings lack, so that every bad item is among them, whatever it failed of."""
    if any(finding["severity"] == "error" and finding["node"] == error["node"] for finding in findings):
        return []
    place: Any = {key: value for key, value in error.items() if key not in ("code", "message")}
    return [{"severity": "error", **place, "field": None, "message": error["message"]}]  # type: ignore[typeddict-item]
