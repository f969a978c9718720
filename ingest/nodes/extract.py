"""The `extract` node: reads the document into a payload."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from common.values.codec import describe
from ingest.nodes.upload import THE_DOCUMENT, document_value
from ingest.readers.extractors.recognition import read_response
from ingest.readers.reading import Note, Notes, Reading, UnreadableDocument, UnreadableTable
from ingest.readers.recognition import ACCEPTED, read_document
from ingest.readers.tables.options import TableOptions
from ingest.uploads import document_of
from loops.contract.fields import Checked
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, HasCompactPayload, Rechecks, SupportsDryRun
from loops.contract.node_type import NodeType
from loops.contract.outcome import COMPLETED, Finding, Outcome, StepFailure
from loops.expressions.errors import ExpressionError
from loops.models import Run
from loops.nodes.schemas import JSONSchema


class Response(Checked):
    """An expression that gives an extractor's response, or other JSON."""

    def check(self, value: Any) -> Any:
        # Null and text are what a call gives for an empty answer and for an error page.
        if not isinstance(value, dict | list):
            raise ExpressionError(f"The source must be an object or an array, but is {describe(value)}")
        return value


class Extract(NodeType, TableOptions, Correctable, HasCompactPayload, Rechecks, SupportsDryRun):
    """Reads the document: JSON, XML, a table, an electronic invoice or an extractor's response."""

    type_name = "extract"
    needs_listing: ClassVar[bool] = False
    loop_advice = "Put it before the Loop, and loop over its payload."

    source: Response | None = Field(None, description="A value to read instead of the document: a call's answer.")
    arrays: list[str] = Field([], description="Of XML: the elements that are arrays even when there is only one.")
    json_schema: JSONSchema | None = Field(None, alias="schema", description="A JSON Schema for the payload.")

    @model_validator(mode="after")
    def _has_no_settings_for_files(self) -> Self:
        for name in (*TableOptions.model_fields, "arrays") if self.source else ():
            if getattr(self, name) not in (None, []):
                raise ValueError(f"`{Extract.model_fields[name].alias}` does not apply with `source`, so remove it")
        return self

    def run(self, frame: Frame) -> Outcome:
        if self.source:
            value, notes = self.source.value(frame.scope), Notes()
            try:
                reading = read_response(value, frame.plan.locale, notes) or Reading("json", value)
            except UnreadableDocument as error:
                raise StepFailure("unreadable_document", str(error)) from None
            findings = [_finding(frame, note) for note in notes.all()]
            return self._checked(frame, Outcome(reading.payload, {"format": reading.format}, findings=findings))
        upload, notes, locale = frame.scope[frame.plan.graph.starts[0]], Notes(), frame.plan.locale
        is_corrected = upload["metadata"].get("corrected")
        try:
            if is_corrected:
                reading = read_response(upload["payload"], locale, notes)
            else:
                document = document_of(frame.run)
                reading = read_document(bytes(document.content), document.json, self, locale, notes, self.arrays)
        except UnreadableTable as error:
            raise StepFailure("unreadable_document", str(error)) from None
        except UnreadableDocument as error:
            raise StepFailure("unreadable_document", f"{error} {ACCEPTED}") from None
        if reading is None:
            compact = None if is_corrected else THE_DOCUMENT
            return self._checked(frame, Outcome(upload["payload"], {"format": "json"}, compact=compact))
        findings = [_finding(frame, note) for note in notes.all()]
        metadata = {"format": reading.format, **reading.metadata}
        return self._checked(frame, Outcome(reading.payload, metadata, findings=findings))

    def recheck(self, frame: Frame, earlier: Outcome) -> Outcome | None:
        """Keep the result: no Store changes the document, and reading it again could hold the locks for seconds."""
        return earlier if earlier.status == COMPLETED and not self.source else None

    def error_rules(self) -> list[str]:
        return ["the schema"] if self.source and self.json_schema else []

    def correct(self, frame: Frame, payload: Any, metadata: dict[str, Any]) -> Outcome:
        return self._checked(frame, Outcome(payload, metadata))

    def _checked(self, frame: Frame, outcome: Outcome) -> Outcome:
        """Check the payload against the schema. One that fails is kept, so that somebody can correct it."""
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


def _finding(frame: Frame, note: Note) -> Finding:
    finding = frame.finding("warning", note.message, note.field)
    if note.row:
        finding["row"] = note.row
    return finding
