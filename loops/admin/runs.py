from typing import Any, cast

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.html import format_html

from loops.admin.run_actions import ACTIONS, RunAction
from loops.definitions.publishing import plan_of
from loops.models import Run
from loops.runs import reading, wording
from stores.models import Store
from stores.refusals import Refusal
from stores.values.codec import shorten

_MAX_FINDINGS = 500


@admin.register(Run)
class RunAdmin(admin.ModelAdmin):
    list_display = ("__str__", "pipeline", "outcome", "stored", "cause", "user", "created_at")
    list_filter = ("status", "pipeline", "dry_run")
    list_select_related = ("pipeline", "user")
    ordering = ("-created_at",)
    show_full_result_count = False
    actions = [action.for_list() for action in ACTIONS.values()]

    def has_view_permission(self, request: HttpRequest, obj: Run | None = None) -> bool:
        return super().has_view_permission(request, obj) or request.user.has_perm("loops.view_own_run")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Run | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Run | None = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        runs = super().get_queryset(request)
        return runs if request.user.has_perm("loops.view_run") else runs.filter(user=request.user)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        return {name: each for name, each in actions.items() if request.user.has_perm(ACTIONS[name].permission)}

    @admin.display(description="Status", ordering="status")
    def outcome(self, run: Run) -> str:
        status = "reverted" if run.reverted_at else run.status
        return format_html('<span class="status {0}">{0}</span> {1}', status, "dry run" if run.dry_run else "")

    def stored(self, run: Run) -> int:
        return run.committed

    def cause(self, run: Run) -> str:
        if not run.error:
            return ""
        place = f"Line {wording.line(run.error)}: " if run.error["itemPath"] else ""
        return shorten(place + run.error["message"], 90)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("<uuid:object_id>/steps/<str:node>/", view(self.step_view), name="loops_run_step"),
            path("<uuid:object_id>/do/<str:name>/", view(self.action_view), name="loops_run_action"),
            *super().get_urls(),
        ]

    def _run(self, request: HttpRequest, object_id: Any) -> Run:
        if not self.has_view_permission(request):
            raise PermissionDenied
        run = self.get_object(request, str(object_id))
        if run is None:
            raise Http404
        return run

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        context |= {**self.admin_site.each_context(request), "opts": self.opts}
        return TemplateResponse(request, f"admin/loops/run/{template}.html", context)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        run = self._run(request, object_id)
        described = reading.describe_run(run)
        return self.page(
            request,
            "run",
            title=f"Run {run} of {run.pipeline}",
            run=run,
            described=described,
            sentence=wording.sentence(run, described),
            findings=[_located(run, finding) for finding in described["findings"][:_MAX_FINDINGS]],
            stores=Store.objects.filter(batches__run=run.id).distinct(),
            history=reading.describe_history(run),
            offered=[a for a in ACTIONS.values() if a.fits(run) and request.user.has_perm(a.permission)],
        )

    def step_view(self, request: HttpRequest, object_id: Any, node: str) -> HttpResponse:
        run = self._run(request, object_id)
        step = reading.describe_step(run, node)
        if step is None:
            raise Http404
        error, asked = step["error"], request.GET.get("line", "")
        failed_line = error["itemPath"][0] + 1 if error and error["itemPath"] else 1
        line = int(asked[:9]) if asked.isdecimal() else failed_line
        return self.page(
            request,
            "step",
            title=f"Step {node} of run {run}",
            run=run,
            step=step,
            line=line,
            count=plan_of(run.version_id).nodes[node].action.is_container and step["metadata"].get("itemCount"),
            item=reading.describe_pass(run, node, line - 1),
        )

    def action_view(self, request: HttpRequest, object_id: Any, name: str) -> HttpResponse:
        run = self._run(request, object_id)
        if name not in ACTIONS:
            raise Http404
        return self.confirm(request, ACTIONS[name], [run]) or redirect("admin:loops_run_change", run.pk)

    def confirm(self, request: HttpRequest, action: RunAction, runs: list[Run]) -> HttpResponse | None:
        """Asks first. Returns None once the action is done."""
        if not request.user.has_perm(action.permission):
            raise PermissionDenied
        form = action.form(request.POST if "confirmed" in request.POST else None, runs=runs)
        if form.is_valid():
            done = 0
            for run in runs:
                try:
                    form.apply(run, cast(User, request.user))
                    done += 1
                except Refusal as refusal:
                    messages.error(request, f"Run {run}: {refusal}")
            if done:
                messages.success(request, f"{done} {'run was' if done == 1 else 'runs were'} {action.past}.")
            # A refused correction stays in its form.
            if done or len(runs) > 1:
                return None
        title = f"{action.name.capitalize()} {f'run {runs[0]}' if len(runs) == 1 else f'{len(runs)} runs'}?"
        return self.page(request, "confirm", title=title, action=action, runs=runs, form=form)


def _located(run: Run, finding: dict[str, Any]) -> dict[str, Any]:
    step = plan_of(run.version_id).nodes[finding["node"]].top.name
    first = finding["itemPath"][0] + 1 if finding["itemPath"] else None
    return finding | {"line": wording.line(finding), "step": step, "pass": first}
