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
from loops.runs.reading import describe_step
from loops.runs.retrying import correctable, retry
from loops.runs.reverting import revert
from stores.values.codec import BadJSON, encode, parse, pretty
from stores.values.limits import MEGABYTE


class ActionForm(forms.Form):
    def __init__(self, data: Any, runs: list[Run]) -> None:
        super().__init__(data)

    def apply(self, run: Run, user: User) -> None:
        raise NotImplementedError


class CancelForm(ActionForm):
    def apply(self, run: Run, user: User) -> None:
        cancel(run, user)


class RevertForm(ActionForm):
    note = forms.CharField(label="Why", max_length=2_000, widget=forms.TextInput({"size": 70}))

    def apply(self, run: Run, user: User) -> None:
        revert(run, user, self.cleaned_data["note"])


class PayloadField(forms.CharField):
    widget = forms.Textarea({"class": "code", "rows": 18, "spellcheck": "false"})

    def clean(self, value: Any) -> Any:
        try:
            return parse(super().clean(value).encode()).value
        except BadJSON as error:
            raise forms.ValidationError(str(error)) from None


class RetryForm(ActionForm):
    """For one run, it offers the payload of the last node that can be corrected."""

    def __init__(self, data: Any, runs: list[Run]) -> None:
        super().__init__(data, runs)
        self.payloads: dict[str, bytes] = {}
        for name in correctable(runs[0])[-1:] if len(runs) == 1 else ():
            payload = (describe_step(runs[0], name) or {})["payload"]
            if payload is not None and len(encoded := encode(payload)) < 2 * MEGABYTE:
                self.payloads[name] = encoded
                help_text = "Change it to correct the data. What follows this node runs again."
                self.fields[f"payload_{name}"] = PayloadField(
                    label=f"Payload of {name}", initial=pretty(payload), help_text=help_text
                )

    def apply(self, run: Run, user: User) -> None:
        edited = {name: self.cleaned_data[f"payload_{name}"] for name in self.payloads}
        retry(run, user, {name: payload for name, payload in edited.items() if encode(payload) != self.payloads[name]})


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

    def for_list(self) -> Callable[..., HttpResponse | None]:
        @admin.action(description=f"{self.name.capitalize()} selected runs")
        def act(run_admin: Any, request: HttpRequest, runs: QuerySet[Run]) -> HttpResponse | None:
            return run_admin.confirm(request, self, list(runs))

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
            "The run goes on from its failed step. Nothing that it has stored is stored again.",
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
            " This cannot be undone.",
        ),
    )
}
