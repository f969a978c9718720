import uuid
from typing import TYPE_CHECKING, Any

from django.utils import timezone
from pydantic import Field

from loops.engine.frame import Frame
from loops.engine.outcome import WAITING, Outcome
from loops.models import Review, Run
from loops.nodes.base import NodeType
from loops.nodes.fields import Condition, Expression, Text
from stores.values.codec import shorten

if TYPE_CHECKING:
    from loops.definitions.graph import GraphNode, Plan
    from loops.definitions.report import Report

_MAX_INSTRUCTIONS_LENGTH = 10_000


class ReviewNode(NodeType):
    """Waits until a person approves, edits or rejects a value."""

    type_name = "review"
    is_barrier = True
    in_repeat = False
    is_correctable = True
    loop_advice = "A Loop cannot wait for a person. Review the whole list before the Loop, and loop over its payload."

    value: Expression = Field(description="What the reviewer sees. The payload is this value, as approved.")
    applies: Condition | None = Field(None, alias="if", description="When this is false, nobody is asked.")
    editable: bool = Field(True, description="The reviewer may change the value.")
    instructions: Text | None = Field(None, description="What the reviewer is asked to check.")

    def inspect(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        if self.editable and node.name != plan.result and not any(node.name in n.payloads for n in plan.nodes.values()):
            detail = (
                f"Nothing reads {node.name}.payload, so a reviewer's edits would be ignored."
                " Read it in the nodes that follow, or set editable to false."
            )
            report.warn("review_ignored", detail, node.name)

    def run(self, frame: Frame) -> Outcome:
        value = self.value.evaluate(frame.scope)
        if self.applies and not self.applies.holds(frame.scope):
            return Outcome(value, _metadata(None))
        return self._ask(frame, value)

    def correct(self, frame: Frame, payload: Any, metadata: dict[str, Any]) -> Outcome:
        """A correction gets around neither a rejection nor `editable: false`: it is put before a reviewer."""
        last = frame.run.reviews.filter(node=frame.node.name).order_by("created_at").values_list("status").last()
        if not self.editable or last == (Review.Status.REJECTED,):
            return self._ask(frame, payload)
        return Outcome(payload, metadata)

    def _ask(self, frame: Frame, value: Any) -> Outcome:
        instructions = self.instructions.render(frame.scope) if self.instructions else ""
        if frame.run.dry_run:
            return Outcome(value, _metadata(None))
        effect = {
            "id": str(uuid.uuid4()),
            "original_value": value,
            "findings": list(frame.scope["run"]["findings"]),
            "instructions": shorten(instructions, _MAX_INSTRUCTIONS_LENGTH),
        }
        return Outcome(None, {"reviewId": effect["id"]}, WAITING, effect=effect, state=effect["id"])

    def carry_out(self, run: Run, node: str, path: str, effect: Any) -> None:
        Review.objects.create(run_id=run.id, node=node, editable=self.editable, **effect)

    def resume(self, frame: Frame, state: Any) -> Outcome:
        review = Review.objects.get(pk=state)
        if review.status == Review.Status.APPROVED:
            return Outcome(review.value, _metadata(review))
        if review.status == Review.Status.REJECTED:
            by, why = f" by {review.decider}" if review.decider else "", f": {review.note}" if review.note else "."
            return frame.failed(
                "review_rejected", f"Rejected{by}{why}", payload=review.value, metadata=_metadata(review)
            )
        return Outcome(None, {"reviewId": state}, WAITING, state=state)

    @classmethod
    def on_cancel(cls, run: Run) -> None:
        pending = run.reviews.filter(status=Review.Status.PENDING)
        pending.update(status=Review.Status.CANCELLED, decided_at=timezone.now())


def _metadata(review: Review | None) -> dict[str, Any]:
    if review is None:
        return {"reviewId": None, "edited": False, "decidedBy": None, "note": None}
    return {
        "reviewId": str(review.id),
        "edited": review.edited,
        "decidedBy": review.decider,
        "note": review.note or None,
    }
