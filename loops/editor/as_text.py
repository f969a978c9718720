"""Reads a changed draft from the text of its YAML tab."""

from common.exceptions import Refusal
from loops.definitions import text
from loops.definitions.chaining import with_explicit_edges
from loops.definitions.publishing import check
from loops.editor.drafts import Definition
from loops.models import Draft

# The API adds these keys to the definitions that it returns, which may be pasted here.
_IGNORED_KEYS = ("version", "warnings")


def read_definition(draft: Draft, source: str) -> Definition:
    """Parse YAML or JSON that is to replace the draft's definition. Raise a Refusal that lists its new faults.

    Faults that the draft has already are accepted, so that they can be mended one by one.
    """
    definition = text.load(source.encode())
    known = check(draft.definition).faults
    if faults := [fault for fault in check(definition).faults if fault not in known]:
        raise Refusal.of(faults)
    if definition["slug"] != draft.pipeline.slug:
        raise Refusal("invalid_config", f"The slug must stay {draft.pipeline.slug}. For a copy, add a new pipeline.")
    return with_explicit_edges({key: value for key, value in definition.items() if key not in _IGNORED_KEYS})
