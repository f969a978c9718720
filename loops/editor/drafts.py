"""Changes, undoes and publishes a pipeline's draft, and detects conflicts with other users' changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from django.contrib.auth.models import User

from common.exceptions import Conflict, Refusal
from common.transactions import write_transaction
from common.values.codec import encode
from common.values.limits import MEGABYTE
from loops.definitions.chaining import with_explicit_edges
from loops.definitions.publishing import Published, publish
from loops.editor.changes import differs
from loops.models import Draft, Pipeline, Version

Definition = dict[str, Any]

UNDO_STEPS = 100
_UNDO_BYTES = 5 * MEGABYTE
BLANK: Definition = {"nodes": [{"name": "upload", "type": "upload"}], "edges": []}


def create_pipeline(slug: str, name: str, start: Definition, user: User) -> Pipeline:
    """Create a pipeline whose draft is a copy of `start`. It accepts no documents until it is published."""
    rest = {key: value for key, value in start.items() if key not in ("slug", "name")}
    with write_transaction():
        pipeline, is_new = Pipeline.objects.get_or_create(slug=slug)
        if not is_new:
            raise Conflict("slug_taken", f"The pipeline {slug} already exists. Choose another slug.")
        definition = with_explicit_edges({"slug": slug, **({"name": name} if name else {}), **rest})
        Draft.objects.create(pipeline=pipeline, definition=definition, changed_by=user)
    return pipeline


def draft_of(pipeline: Pipeline) -> Draft:
    """Return the pipeline's draft, or a new one if it has none. Nothing is saved.

    A draft without changes of its own follows the current version, however that was published.
    """
    current = pipeline.current
    draft = Draft.objects.select_related("based_on", "changed_by").filter(pipeline=pipeline).first()
    is_new = draft is None
    draft = draft or Draft(definition={"slug": pipeline.slug, **deepcopy(BLANK)})
    draft.pipeline, base = pipeline, draft.based_on
    if current is None and is_new and (tried := pipeline.versions.order_by("number").last()):
        # Only dry runs have used this pipeline so far. Its draft starts as their latest definition.
        draft.definition, draft.revision = tried.definition(), tried.number
    if current is None or base == current:
        return draft
    if is_new or (base and not differs(base.definition(), draft.definition)):
        draft.revision += current.number - (base.number if base else 0)
        draft.definition, draft.earlier, draft.later = current.definition(), [], []
        draft.based_on, draft.changed_by = current, current.published_by
    return draft


def last_editor(draft: Draft) -> str:
    return draft.changed_by.get_username() if draft.changed_by else "Somebody"


@contextmanager
def edit_draft(pipeline: Pipeline, revision: int | None, user: User) -> Iterator[Draft]:
    """Lock and yield the draft, then save any change to it. Raise a Conflict if it is not at `revision`."""
    with write_transaction():
        # Publishing takes the same lock, so neither a change nor a new version can arrive after the check below.
        draft = draft_of(Pipeline.objects.select_for_update(no_key=True).get(pk=pipeline.pk))
        if draft.revision != revision:
            detail = f"{last_editor(draft)} has changed this draft in the meantime, so your change was not made."
            raise Conflict("draft_changed", f"{detail} You now see the latest draft.")
        before = encode(draft.definition), draft.based_on_id
        yield draft
        if (encode(draft.definition), draft.based_on_id) != before:
            draft.revision, draft.changed_by = draft.revision + 1, user
            draft.save()


def replace(draft: Draft, definition: Definition) -> None:
    """Replace the draft's definition, and put the old one on the undo stack."""
    before = encode(draft.definition)
    if encode(definition) != before:
        limit = max(1, min(UNDO_STEPS, _UNDO_BYTES // len(before)))
        draft.earlier, draft.later = [*draft.earlier, draft.definition][-limit:], []
        draft.definition = definition


def undo(draft: Draft) -> None:
    if draft.earlier:
        draft.later.append(draft.definition)
        draft.definition = draft.earlier.pop()


def redo(draft: Draft) -> None:
    if draft.later:
        draft.earlier.append(draft.definition)
        draft.definition = draft.later.pop()


def restore(draft: Draft, version: Version | None) -> None:
    """Replace the draft's definition with that of a published version."""
    if version is None:
        raise Refusal("not_found", "There is no such version to restore.")
    replace(draft, version.definition())
    draft.based_on = draft.pipeline.current


def publish_draft(draft: Draft, replaces: int, user: User) -> Published:
    """Publish the draft, unless someone else has published since the user saw the changes.

    `replaces` is the number of the version that the changes were shown against, or 0 if there was none.
    """
    current = draft.pipeline.current
    if current and current.number != replaces:
        detail = f"Somebody has published {current} in the meantime. Check the changes again."
        raise Conflict("published_meanwhile", detail)
    published = publish(draft.definition, user)
    draft.based_on = published.version
    return published
