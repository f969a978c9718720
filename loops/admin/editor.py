"""The editor's view. The page posts each change to it, and gets the whole workspace back as HTML."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from common.exceptions import Conflict, Refusal
from loops.editor import drafts
from loops.editor.actions import Reply, act, whole_number
from loops.editor.history import NeedsConfirmation
from loops.editor.samples import Sample, samples
from loops.editor.screen import Screen
from loops.editor.trial import Trial, try_draft
from loops.editor.wording import fault_message
from loops.models import Draft, Pipeline


def editor_view(request: HttpRequest, pipeline: Pipeline, context: dict[str, Any]) -> HttpResponse:
    """Apply the posted change, if any, try the draft on the user's sample, and render the result."""
    user, revision = cast(User, request.user), whole_number(request.GET.get("revision"))
    reply, is_stale = _selection(request), False
    if request.method == "POST":
        if not context["can_change"]:
            raise PermissionDenied
        try:
            _handle_post(request, pipeline, revision, reply)
        except Refusal as refusal:
            reply, is_stale = _selection(request), isinstance(refusal, Conflict)
            reply.notice, reply.is_refusal = fault_message(refusal.faults[0]), True
            if isinstance(refusal, NeedsConfirmation):
                reply.to_confirm, reply.focus = request.POST["action"], "notice"
    draft = drafts.draft_of(pipeline) if reply.draft is None else reply.draft
    if reply.draft is None and revision not in (None, draft.revision) and not is_stale:
        is_stale = True
        reply.notice = f"{drafts.last_editor(draft)} has changed this draft. You now see the latest draft."
    sample, trial = _run_trial(request, draft, reply) if context["can_change"] else (None, None)
    context |= {
        "screen": Screen(draft, reply, trial),
        "is_stale": is_stale,
        "sample": sample,
        "samples": samples().recent(pipeline, user) if context["can_change"] else [],
        "is_nav_sidebar_enabled": False,
    }
    template = "workspace" if request.headers.get("X-Requested-With") == "fetch" else "page"
    return TemplateResponse(request, f"admin/loops/pipeline/editor/{template}.html", context)


def _selection(request: HttpRequest) -> Reply:
    return Reply(request.GET.get("node") or None, whole_number(request.GET.get("edge")))


def _sample_key(pipeline: Pipeline) -> str:
    """Return the session key of the user's sample document for this pipeline."""
    return f"sample-of-{pipeline.pk}"


def _handle_post(request: HttpRequest, pipeline: Pipeline, revision: int | None, reply: Reply) -> None:
    """Change the draft or, for the action `try`, choose or clear the sample document."""
    user, params = cast(User, request.user), request.POST.dict()
    if params.get("action") != "try":
        with drafts.edit_draft(pipeline, revision, user) as draft:
            act(draft, params, reply, user.get_username())
        reply.draft = draft
    elif file := request.FILES.get("file"):
        request.session[_sample_key(pipeline)] = str(samples().keep(file).id)
    elif params.get("text"):
        request.session[_sample_key(pipeline)] = str(samples().find(params["text"], user).id)
    else:
        request.session.pop(_sample_key(pipeline), None)


def _run_trial(request: HttpRequest, draft: Draft, reply: Reply) -> tuple[Sample | None, Trial | None]:
    """Try the draft on the user's sample, if there is one. If that is refused, say why in the reply."""
    key, sample = _sample_key(draft.pipeline), None
    if document := request.GET.get("document"):
        request.session[key] = document
    if key not in request.session:
        return None, None
    pairs = (pair.partition(":") for pair in request.GET.get("passes", "").split(",") if pair)
    shown = {name: whole_number(index) or 0 for name, _, index in pairs}
    try:
        sample = samples().find(request.session[key], cast(User, request.user))
        return sample, try_draft(draft.pipeline, draft.definition, sample.id, shown)
    except Refusal as refusal:
        if sample is None:
            del request.session[key]
        reply.notice = reply.notice or f"The draft cannot be tried: {fault_message(refusal.faults[0])}"
        return sample, None
