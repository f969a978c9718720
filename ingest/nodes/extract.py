from typing import Any

from pydantic import Field

from ingest.nodes.upload import THE_DOCUMENT, document_value
from ingest.uploads import document_of
from loops.engine.frame import Frame
from loops.engine.outcome import Outcome, StepFailure
from loops.models import Run
from loops.nodes.base import NodeType
from loops.nodes.schemas import JSONSchema
from stores.values.codec import BadJSON


class Extract(NodeType):
    """Reads the document."""

    type_name = "extract"
    is_correctable = True
    loop_advice = "Put it before the Loop, and loop over its payload."

    json_schema: JSONSchema | None = Field(None, alias="schema", description="A JSON Schema for the payload.")

    def run(self, frame: Frame) -> Outcome:
        upload = frame.scope[frame.plan.graph.starts[0]]
        if upload["metadata"].get("corrected"):
            return self._checked(frame, Outcome(upload["payload"], {"format": "json"}))
        parsed = document_of(frame.run).json
        if isinstance(parsed, BadJSON):
            raise StepFailure("unreadable_document", f"Extract accepts JSON. {parsed}")
        return self._checked(frame, Outcome(parsed.value, {"format": "json"}, compact=THE_DOCUMENT))

    def correct(self, frame: Frame, payload: Any, metadata: dict[str, Any]) -> Outcome:
        return self._checked(frame, Outcome(payload, metadata))

    def _checked(self, frame: Frame, outcome: Outcome) -> Outcome:
        """A payload that fails the schema is kept, so that somebody can correct it."""
        violations = list(self.json_schema.violations(outcome.payload)) if self.json_schema else []
        if not violations:
            return outcome
        return frame.failed(
            "validation_failed",
            f"The document does not meet the schema: {violations[0][1]}",
            payload=outcome.payload,
            metadata=outcome.metadata,
            compact=outcome.compact,
            findings=[*outcome.findings, *(frame.finding("error", message, field) for field, message in violations)],
        )

    def restore(self, run: Run, compact: Any) -> Any:
        return document_value(run)
