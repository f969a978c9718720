"""The `upload` node, where every pipeline starts."""

from typing import Any, ClassVar

from common.values.codec import NUL_WARNING, Parsed
from ingest.uploads import document_of
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, HasCompactPayload
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome
from loops.models import Run

# Recorded in place of a payload that is the document itself, which is stored already.
THE_DOCUMENT = "document"


def document_value(run: Run) -> Any:
    parsed = document_of(run).json
    return parsed.value if isinstance(parsed, Parsed) else None


class Upload(NodeType, Correctable, HasCompactPayload):
    """Where a pipeline starts. Its payload is the document, if that is JSON."""

    type_name = "upload"
    starts_on = "upload"
    in_repeat = False
    needs_listing: ClassVar[bool] = False
    loop_advice = "It starts the pipeline, at the top level."

    def run(self, frame: Frame) -> Outcome:
        document = document_of(frame.run)
        outcome = Outcome(document_value(frame.run), document.metadata(), compact=THE_DOCUMENT)
        if isinstance(document.json, Parsed) and document.json.had_nul:
            outcome.findings = [frame.finding("warning", NUL_WARNING)]
        return outcome

    def restore(self, run: Run, compact: Any) -> Any:
        return document_value(run)
