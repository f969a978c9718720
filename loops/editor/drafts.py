"""A pipeline's one draft: changing it, undoing, and publishing it, without overwriting anybody unawares."""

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


def begin(slug: str, name: str, start: Definition, user: User) -> Pipeline:
    """A new pipeline. It takes no documents until it is published."""
    rest = {key: value for key, value in start.items() if key not in ("slug", "name")}
    with write_transaction():
        pipeline, is_new = Pipeline.objects.get_or_create(slug=slug)
        if not is_new:
            raise Conflict("slug_taken", f"There is a pipeline {slug} already. Choose another slug.")
        definition = with_explicit_edges({"slug": slug, **({"name": name} if name else {}), **rest})
        Draft.objects.create(pipeline=pipeline, definition=definition, changed_by=user)
    return pipeline


def draft_of(pipeline: Pipeline) -> Draft:
    """Saves nothing. A draft without changes of its own follows what is published, by whatever way."""
    current = pipeline.current
    draft = Draft.objects.select_related("based_on", "changed_by").filter(pipeline=pipeline).first()
    draft = draft or Draft(definition={"slug": pipeline.slug, **deepcopy(BLANK)})
    draft.pipeline, base = pipeline, draft.based_on
    if current is None and draft._state.adding and (tried := pipeline.versions.order_by("number").last()):
        # Only dry runs have used this pipeline so far. Its draft starts as their latest definition.
        draft.definition, draft.revision = tried.definition(), tried.number
    if current is None or base == current:
        return draft
    if draft._state.adding or (base and not differs(base.definition(), draft.definition)):
        draft.revision += current.number - (base.number if base else 0)
        draft.definition, draft.earlier, draft.later = current.definition(), [], []
        draft.based_on, draft.changed_by = current, current.published_by
    return draft


def who_changed(draft: Draft) -> str:
    return draft.changed_by.get_username() if draft.changed_by else "Somebody"


@contextmanager
def changing(pipeline: Pipeline, revision: int | None, user: User) -> Iterator[Draft]:
    """Gives the draft if it is still at that revision, and saves what is done to it."""
    with write_transaction():
        # The lock that publishing takes, so that neither a change nor a new version slips in after the check.
        draft = draft_of(Pipeline.objects.select_for_update(no_key=True).get(pk=pipeline.pk))
        if draft.revision != revision:
            detail = f"{who_changed(draft)} has changed this draft meanwhile, so your change was not made."
            raise Conflict("draft_changed", f"{detail} This is the draft as it is now.")
        before = encode(draft.definition), draft.based_on_id
        yield draft
        if (encode(draft.definition), draft.based_on_id) != before:
            draft.revision, draft.changed_by = draft.revision + 1, user
            draft.save()


def replace(draft: Draft, definition: Definition) -> None:
    """One step that can be undone."""
    before = encode(draft.definition)
    if encode(definition) != before:
        steps = max(1, min(UNDO_STEPS, _UNDO_BYTES // len(before)))
        draft.earlier, draft.later = [*draft.earlier, draft.definition][-steps:], []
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
    if version is None:
        raise Refusal("not_found", "There is no such version to go back to.")
    replace(draft, version.definition())
    draft.based_on = draft.pipeline.current


def publish_draft(draft: Draft, replaces: int, user: User) -> Published:
    """`replaces` is the number of the version that the user saw it compared with, or 0."""
    current = draft.pipeline.current
    if current and current.number != replaces:
        raise Conflict("published_meanwhile", f"Somebody has published {current} meanwhile. Check the changes again.")
    published = publish(draft.definition, user)
    draft.based_on = published.version
    return published
