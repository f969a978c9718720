"""Retry, cancel and revert, as the forms that confirm them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from loops.models import Run
from loops.runs.cancelling import cancel
from loops.runs.retrying import retry
from loops.runs.reverting import revert

# The confirmation names each run in a field of its own, and Django takes 1,000 fields.
MAX_SELECTED = 500


class ActionForm(forms.Form):
    def apply(self, run: Run, user: User) -> None:
        raise NotImplementedError


class CancelForm(ActionForm):
    def apply(self, run: Run, user: User) -> None:
        cancel(run, user)


class RevertForm(ActionForm):
    note = forms.CharField(label="Why", max_length=2_000, widget=forms.TextInput({"size": 70}))

    def apply(self, run: Run, user: User) -> None:
        revert(run, user, self.cleaned_data["note"])


class RetryForm(ActionForm):
    def apply(self, run: Run, user: User) -> None:
        retry(run, user)


@dataclass(frozen=True)
class RunAction:
    name: str
    past: str
    form: type[ActionForm]
    fits: Callable[[Run], bool]
    consequence: str

    @property
    def permission(self) -> str:
        return f"loops.{self.name}_run"

    def is_open_to(self, request: HttpRequest, run: Run) -> bool:
        return self.fits(run) and request.user.has_perm(self.permission)

    def for_list(self) -> Callable[..., HttpResponse | None]:
        @admin.action(description=f"{self.name.capitalize()} selected runs")
        def act(run_admin: Any, request: HttpRequest, runs: QuerySet[Run]) -> HttpResponse | None:
            return run_admin.confirm(request, self, list(runs[: MAX_SELECTED + 1]))

        act.__name__ = self.name
        return act


ACTIONS = {
    action.name: action
    for action in (
        RunAction(
            "retry",
            "retried",
            RetryForm,
            lambda run: run.status == Run.Status.FAILED and not run.reverted_at,
            "The run goes on from its failed step. Nothing that it has stored is stored again. It keeps its version of"
            " the pipeline: to use a newer one, revert what it has stored and upload the document again.",
        ),
        RunAction(
            "cancel",
            "cancelled",
            CancelForm,
            lambda run: not run.is_finished,
            "The run stops for good. What it has stored stays, and what it still holds is dropped.",
        ),
        RunAction(
            "revert",
            "reverted",
            RevertForm,
            lambda run: run.is_finished and not run.reverted_at and not run.dry_run,
            "Every entry of the run and its children is withdrawn: it stays on record, but no longer counts."
            " Callbacks and emails that have not gone out are cancelled. This cannot be undone.",
        ),
    )
}
