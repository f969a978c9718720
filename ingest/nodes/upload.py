from typing import Any

from common.values.codec import NUL_WARNING, Parsed
from ingest.uploads import document_of
from loops.contract.frame import Frame
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome
from loops.models import Run

# Recorded in place of a payload that is the document itself, which is stored already.
THE_DOCUMENT = "document"


def document_value(run: Run) -> Any:
    parsed = document_of(run).json
    return parsed.value if isinstance(parsed, Parsed) else None


class Upload(NodeType):
    """Where a pipeline starts. Its payload is the document, if that is JSON."""

    type_name = "upload"
    starts_pipeline = True
    in_repeat = False
    is_correctable = True
    is_correctable_by_default = True
    loop_advice = "It starts the pipeline, at the top level."

    def run(self, frame: Frame) -> Outcome:
        document = document_of(frame.run)
        outcome = Outcome(document_value(frame.run), document.metadata(), compact=THE_DOCUMENT)
        if isinstance(document.json, Parsed) and document.json.had_nul:
            outcome.findings = [frame.finding("warning", NUL_WARNING)]
        return outcome

    def restore(self, run: Run, compact: Any) -> Any:
        return document_value(run)
