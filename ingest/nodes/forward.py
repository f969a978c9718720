import uuid
from typing import Any

from pydantic import Field

from ingest.nodes.handing_on import HandsOn, as_content, derived_document
from loops.engine.frame import Frame
from loops.engine.outcome import Outcome
from loops.models import Run
from loops.nodes.fields import Expression
from loops.runs.starting import start


class Forward(HandsOn):
    """Starts a run of another pipeline once its step has committed, and does not wait for it."""

    type_name = "forward"
    loop_advice = "Put it after the Loop. To start a run for each item, use a split node or a Repeat."

    value: Expression | None = Field(None, description="The new run's document. By default this run's own.")

    def run(self, frame: Frame) -> Outcome:
        effect: dict[str, Any] = {"id": str(uuid.uuid4()), "target": self.target(frame)}
        upload = frame.scope[frame.plan.graph.starts[0]]
        if self.value:
            effect["content"] = as_content(self.value.evaluate(frame.scope), "The value")
        elif upload["metadata"].get("corrected"):
            # The file would bring back the mistake.
            effect["content"] = as_content(upload["payload"], "The corrected document")
        return Outcome({"runId": effect["id"]}, effect=effect)

    def carry_out(self, run: Run, node: str, path: str, effect: Any) -> None:
        forwarded = Run(id=effect["id"], document=run.document, user_id=run.user_id, **effect["target"])
        forwarded.forwarded_by_id, forwarded.depth = run.id, run.depth + 1
        if "content" in effect:
            document = derived_document(run, effect["content"], node)
            document.save(force_insert=True)
            forwarded.document = document.id
        start(forwarded)
