"""The admin's list of runs, and the views of a run's page."""

import re
from typing import Any, cast
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet, prefetch_related_objects
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from common.admin import RecordAdmin, minute, require
from common.api.files import attachment
from common.exceptions import Refusal
from common.values.codec import shorten
from loops.admin.documents import add_filenames, documents_named
from loops.admin.runs.actions import ACTIONS, MAX_SELECTED, RunAction
from loops.admin.runs.correcting import correction_form, nodes_to_correct
from loops.admin.runs.entries import source_of
from loops.admin.runs.filters import FailureFilter, runs_of
from loops.admin.runs.links import link_to
from loops.admin.runs.overview import revision_of, run_page
from loops.admin.runs.panel import panel_of
from loops.models import Download, Run
from loops.runs import reading, wording
from loops.runs.retrying import retry
from stores.models import Batch, Entry


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ("name", "state", "uploaded")
    list_filter = ("status", "pipeline", FailureFilter, "created_at", "dry_run")
    search_fields = ("id",)
    search_help_text = "By a part of the file's name, or the start of the run's id."
    ordering = ("-created_at",)
    sortable_by = ("uploaded",)
    actions = [action.for_list() for action in ACTIONS.values()]

    def has_view_permission(self, request: HttpRequest, obj: Run | None = None) -> bool:
        return super().has_view_permission(request, obj) or request.user.has_perm("loops.view_own_run")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return runs_of(request)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        changelist = super().get_changelist_instance(request)
        runs = list(changelist.result_list)
        prefetch_related_objects(runs, "pipeline", "user")
        add_filenames(runs)
        return changelist

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Run], search_term: str) -> tuple[Any, bool]:
        if not (text := search_term.strip()):
            return queryset, False
        if re.fullmatch("[0-9a-f]{8,32}", start := text.lower().replace("-", "")):
            by_id = queryset.filter(id__range=(UUID(start.ljust(32, "0")), UUID(start.ljust(32, "f"))))
            if by_id.exists():
                return by_id, False
        return queryset.filter(document__in=documents_named(text)), False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        return {name: each for name, each in actions.items() if request.user.has_perm(ACTIONS[name].permission)}

    @admin.display(description="Document")
    def name(self, run: Any) -> str:
        name = shorten(run.filename or f"Run {run}", 40)
        return format_html('{}<div class="quiet">{}</div>', name, run.pipeline)

    @admin.display(description="Outcome")
    def state(self, run: Run) -> str:
        return render_to_string("admin/loops/run/state.html", {"state": wording.state_of(run)})

    @admin.display(ordering="created_at")
    def uploaded(self, run: Run) -> str:
        return format_html('{}<div class="quiet">{}</div>', minute(run.created_at), shorten(str(run.user or ""), 24))

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("<uuid:object_id>/correct/", self.correct_view, "correct"),
            self.route("<uuid:object_id>/do/<str:name>/", self.action_view, "action"),
            self.route("<uuid:object_id>/document/", self.document_view, "document"),
            self.route("<uuid:object_id>/downloads/<uuid:id>/", self.download_view, "download"),
            self.route("<uuid:object_id>/entries/<int:store>/<int:position>/", self.entry_view, "entry"),
            *super().get_urls(),
        ]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        run = self.visible(request, object_id)
        described = reading.describe_run(run)
        if request.headers.get("X-State") == revision_of(run, described):
            return HttpResponse(status=204)
        panel = panel_of(run, described, request.GET)
        if request.headers.get("HX-Target") == "panel":
            return self.page(request, "panel", run=run, panel=panel)
        add_filenames([run])
        return self.page(request, "run", panel=panel, **run_page(request, run, described))

    def document_view(self, request: HttpRequest, object_id: UUID) -> HttpResponse:
        return redirect("admin:ingest_document_change", self.visible(request, object_id).document)

    def download_view(self, request: HttpRequest, object_id: UUID, id: UUID) -> HttpResponse:
        download = get_object_or_404(Download, run=self.visible(request, object_id), pk=id)
        return attachment(download.content, download.filename)

    def entry_view(self, request: HttpRequest, object_id: UUID, store: int, position: int) -> HttpResponse:
        """Redirect from an entry to the step and the line that wrote it."""
        run = self.visible(request, object_id)
        entry = get_object_or_404(Entry, run=run.id, store=store, position=position)
        holds_it = Q(first_position__lte=position, last_position__gte=position)
        batch = get_object_or_404(Batch, holds_it, run=run.id, store=store)
        query = link_to(*source_of(entry, batch, run))
        return redirect(f"{reverse('admin:loops_run_change', args=[run.pk])}{query}#panel")

    def correct_view(self, request: HttpRequest, object_id: UUID) -> HttpResponse:
        require(request, ACTIONS["retry"].permission)
        run = self.visible(request, object_id)
        if not ACTIONS["retry"].fits(run):
            messages.warning(request, "This run can no longer be corrected, so nothing was changed.")
            return redirect("admin:loops_run_change", run.pk)
        if not (nodes := nodes_to_correct(run)):
            return redirect("admin:loops_run_action", run.pk, "retry")
        described = reading.describe_run(run)
        node, form = correction_form(request, run, described, nodes)
        if form.is_valid() and not form.is_navigation:
            try:
                retry(run, cast(User, request.user), {node: form.cleaned_data["value"]} if form.is_changed else {})
                return redirect("admin:loops_run_change", run.pk)
            except Refusal as refusal:
                form.add_error(None, [fault["detail"] for fault in refusal.faults])
        about = {"run": run, "sentence": wording.sentence(run, described), "is_nav_sidebar_enabled": False}
        return self.page(request, "correct", title="Correct and retry", form=form, node=node, nodes=nodes, **about)

    def action_view(self, request: HttpRequest, object_id: UUID, name: str) -> HttpResponse:
        run = self.visible(request, object_id)
        if name not in ACTIONS:
            raise Http404
        return self.confirm(request, ACTIONS[name], [run]) or redirect("admin:loops_run_change", run.pk)

    def confirm(self, request: HttpRequest, action: RunAction, runs: list[Run]) -> HttpResponse | None:
        """Return the confirmation page or, once it is confirmed, do the action and return None."""
        require(request, action.permission)
        if len(runs) > MAX_SELECTED:
            messages.error(request, f"Select up to {MAX_SELECTED} runs at a time.")
            return None
        form = action.form(request.POST if "confirmed" in request.POST else None)
        if not form.is_valid():
            prefetch_related_objects(runs, "pipeline")
            add_filenames(runs)
            title = f"{action.name.capitalize()} {f'run {runs[0]}' if len(runs) == 1 else f'{len(runs)} runs'}?"
            return self.page(request, "confirm", title=title, action=action, runs=runs, form=form)
        done = 0
        for run in runs:
            try:
                form.apply(run, cast(User, request.user))
                done += 1
            except Refusal as refusal:
                messages.error(request, f"Run {run}: {refusal.faults[0]['detail']}")
        if done:
            messages.success(request, f"{done} {'run was' if done == 1 else 'runs were'} {action.past}.")
        return None
