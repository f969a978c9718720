"""The editor's one view. The page asks it for each change, and is answered with the whole workspace anew."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from common.exceptions import Conflict, Refusal
from loops.editor import drafts
from loops.editor.actions import Reply, act, whole_number
from loops.editor.samples import Sample, samples
from loops.editor.screen import Screen
from loops.editor.trial import Trial, try_draft
from loops.models import Draft, Pipeline


def editor_view(request: HttpRequest, pipeline: Pipeline, context: dict[str, Any]) -> HttpResponse:
    user, seen = cast(User, request.user), whole_number(request.GET.get("revision"))
    reply, is_stale = _selection(request), False
    if request.method == "POST":
        if not context["can_change"]:
            raise PermissionDenied
        try:
            _carry_out(request, pipeline, seen, reply)
        except Refusal as refusal:
            reply, is_stale = _selection(request), isinstance(refusal, Conflict)
            reply.notice, reply.is_refusal = refusal.faults[0]["detail"], True
            if is_stale and request.POST.get("entry") == "text" and request.POST.get("text"):
                reply.notice += f" You had entered: {request.POST['text']}"
    draft = drafts.draft_of(pipeline) if reply.draft is None else reply.draft
    if reply.draft is None and seen not in (None, draft.revision) and not is_stale:
        is_stale = True
        reply.notice = f"{drafts.who_changed(draft)} has changed this draft meanwhile. This is how it is now."
    sample, trial = _try(request, draft, reply) if context["can_change"] else (None, None)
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
    """Each user has a sample of their own, which stays from one visit to the next."""
    return f"sample-of-{pipeline.pk}"


def _carry_out(request: HttpRequest, pipeline: Pipeline, seen: int | None, reply: Reply) -> None:
    user, asked = cast(User, request.user), request.POST.dict()
    if asked.get("action") != "try":
        with drafts.changing(pipeline, seen, user) as draft:
            act(draft, asked, reply)
        reply.draft = draft
    elif file := request.FILES.get("file"):
        request.session[_sample_key(pipeline)] = str(samples().keep(file).id)
    elif asked.get("text"):
        request.session[_sample_key(pipeline)] = str(samples().find(asked["text"], user).id)
    else:
        request.session.pop(_sample_key(pipeline), None)


def _try(request: HttpRequest, draft: Draft, reply: Reply) -> tuple[Sample | None, Trial | None]:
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
        reply.notice = reply.notice or f"It cannot be tried: {refusal.faults[0]['detail']}"
        return sample, None
