"""The `review` node: asks a person to approve, edit or reject a value."""

import uuid
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

from django.utils import timezone
from pydantic import Field

from common.values.codec import shorten
from loops.contract.fields import Condition, Expression, Text
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, HasEffect, Rechecks, SupportsDryRun, Waits
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, RunFailure, Suspended
from loops.definitions.branches import may_run_in_parallel
from loops.engine.stale import STALE_READ
from loops.expressions.compiler import Path
from loops.expressions.errors import ExpressionError
from loops.models import Review, Run
from loops.nodes.delay import Delay
from loops.nodes.review.edits import EditableFields
from loops.nodes.review.refreshing import refreshed

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan
    from loops.contract.report import Report

_MAX_INSTRUCTIONS_LENGTH = 10_000


class ReviewNode(NodeType, Waits, HasEffect, Correctable, Rechecks, SupportsDryRun):
    """Waits until a person approves, edits or rejects a value."""

    type_name = "review"
    in_repeat = False
    asks_again_when_stale: ClassVar[bool] = True
    needs_listing: ClassVar[bool] = False
    loop_advice = "A Loop cannot wait for a person. Review the whole list before the Loop, and loop over its payload."

    value: Expression = Field(description="What the reviewer sees. The payload is this value, as approved.")
    applies: Condition | None = Field(None, alias="if", description="When this is false, nobody is asked.")
    editable: bool = Field(True, description="The reviewer may change the value.")
    instructions: Text | None = Field(None, description="What the reviewer is asked to check.")

    def inspect(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        if self.editable and not EditableFields.of(node, plan).paths:
            detail = (
                f"Nothing takes a value from {node.name}.payload, so a reviewer can edit nothing."
                " Read it in the nodes that follow, or set editable to false."
            )
            report.warn("review_ignored", detail, node.name)
        for delay in plan.nodes.values():
            if isinstance(delay.action, Delay) and may_run_in_parallel(node, delay.top, plan.graph):
                detail = (
                    f"{delay.name} is on a branch beside {node.name}, but a run waits for one thing at a time:"
                    " the delay cannot run while the review is open. Put one after the other."
                )
                report.warn("delay_beside_review", detail, delay.name)

    def run(self, frame: Frame) -> Outcome:
        value = self.value.evaluate(frame.scope)
        # Once a person has been asked, changed data must not get past them.
        if self.applies and _last_review(frame.run, frame.node) is None and not self.applies.holds(frame.scope):
            return Outcome(value, _metadata(None))
        return self._ask(frame, value)

    def without_waiting(self, suspended: Outcome) -> Outcome:
        return Outcome(suspended.effect["original_value"], _metadata(None))

    def dry_run(self, frame: Frame) -> Outcome | None:
        """Pass the value on if it is known. A dry run asks nobody, so it needs nothing else."""
        if self.value.names.isdisjoint(frame.unknown):
            return Outcome(self.value.evaluate(frame.scope), _metadata(None))
        return None

    @property
    def reviews_corrections(self) -> bool:
        return self.editable

    def check_correction(self, node: "GraphNode", plan: "Plan", before: Any, after: Any) -> None:
        if before is not None:
            EditableFields.of(node, plan).refuse_other_edits(before, after)

    def correct(self, frame: Frame, payload: Any, metadata: dict[str, Any]) -> Outcome:
        """Ask a reviewer about the corrected value. `if` is ignored, because it tests the value that was replaced."""
        outcome = self._ask(frame, payload)
        # Keep what `value` gives now: a recheck compares with it to see which fields a Store has changed.
        with suppress(ExpressionError):
            outcome.state = outcome.state and {"id": outcome.state, "computed": self.value.evaluate(frame.scope)}
        return outcome

    def has_waited(self, outcome: Outcome) -> bool:
        return bool(outcome.metadata and outcome.metadata.get("reviewId"))

    def recheck(self, frame: Frame, earlier: Outcome) -> Outcome | None:
        """Keep the reviewer's decision, and bring the Store data in an approved value up to date."""
        if not (earlier.metadata and self.has_waited(earlier)):
            return None
        review, state = Review.objects.get(pk=earlier.metadata["reviewId"]), earlier.state
        has_no_basis = review.node in frame.context.corrections and not isinstance(state, dict)
        if review.status != Review.Status.APPROVED or has_no_basis:
            return earlier
        then = state["computed"] if isinstance(state, dict) else review.original_value
        return Outcome(refreshed(review, then, self.value.evaluate(frame.scope), frame), _metadata(review), state=state)

    def failure_if_bypassed(self, run: Run, node: "GraphNode") -> RunFailure | None:
        last = _last_review(run, node)
        if last and last.status == Review.Status.REJECTED:
            message = f"{node.name} rejected this document, and the run would now go round that review."
            return RunFailure("review_rejected", message, node.name)
        if last and last.edited and not node.only_after_failure and not _was_corrected_after(last, run):
            message = (
                f"A Store has changed, so the run would now go round {node.name}, and drop the reviewer's edits."
                " Retry it with those edits as a correction."
            )
            return RunFailure(STALE_READ, message, node.name)
        return None

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        return [(name, "payload", *place)] if expression is self.value else []

    def _ask(self, frame: Frame, value: Any) -> Outcome:
        instructions = self.instructions.render(frame.scope) if self.instructions else ""
        effect = {
            "id": str(uuid.uuid4()),
            "original_value": value,
            "findings": list(frame.scope["run"]["findings"]),
            "instructions": shorten(instructions, _MAX_INSTRUCTIONS_LENGTH),
        }
        return Suspended(None, {"reviewId": effect["id"]}, effect=effect, state=effect["id"])

    def apply_effect(self, run: Run, node: str, effect: Any) -> None:
        Review.objects.create(run_id=run.id, node=node, editable=self.editable, **effect)

    def resume(self, frame: Frame, state: Any) -> Outcome:
        review = Review.objects.get(pk=state["id"] if isinstance(state, dict) else state)
        if review.status == Review.Status.APPROVED:
            return Outcome(review.value, _metadata(review), state=state)
        if review.status == Review.Status.REJECTED:
            by, why = f" by {review.decider}" if review.decider else "", f": {review.note}" if review.note else "."
            return frame.failed(
                "review_rejected", f"Rejected{by}{why}", payload=review.value, metadata=_metadata(review)
            )
        return Suspended(None, {"reviewId": str(review.id)}, state=state)

    def on_cancel(self, run: Run) -> None:
        pending = run.reviews.filter(status=Review.Status.PENDING)
        pending.update(status=Review.Status.CANCELLED, decided_at=timezone.now())


def _last_review(run: Run, node: "GraphNode") -> Review | None:
    reviews = run.reviews.filter(node=node.name).defer("original_value", "edited_value", "findings")
    return reviews.order_by("created_at").last() if run.attempt > 1 else None


def _was_corrected_after(review: Review, run: Run) -> bool:
    """Tell whether a retry has brought a new correction since. Each retry lists all that are in force."""
    then, now = run.retries().filter(created_at__lt=review.created_at).last(), run.retries().last()
    return now is not None and now.corrections != (then.corrections if then else {})


def _metadata(review: Review | None) -> dict[str, Any]:
    if review is None:
        return {"reviewId": None, "edited": False, "decidedBy": None, "note": None}
    return {
        "reviewId": str(review.id),
        "edited": review.edited,
        "decidedBy": review.decider,
        "note": review.note or None,
    }
