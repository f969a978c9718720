"""The admin pages of reviews: the queue, and the page on which a review is decided."""

from typing import Any, cast

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.utils.timesince import timesince

from common.admin import RecordAdmin, minute, parse_number, require
from common.exceptions import Refusal
from common.values.codec import shorten
from loops.admin.documents import add_filenames, documents_named, viewer_of
from loops.admin.review_outcomes import outcomes_of, recent_approvals
from loops.admin.sheets.differences import differences
from loops.admin.sheets.forms import SheetForm, with_quote
from loops.admin.sheets.marks import findings_by_path
from loops.definitions.publishing import plan_of
from loops.models import Review
from loops.nodes.review.edits import NO_FIELDS
from loops.runs.origins import origins_of
from loops.runs.reviewing import MAX_NOTE_LENGTH, approve, editable_fields, reject
from loops.runs.wording import place_of, state_of

_DECIDE = "loops.decide_review"
_MAX_FINDINGS = 100
# The query parameter in which Django's admin passes a list's filters on to the page of an object.
_FILTERS = "_changelist_filters"


class QueueFilter(admin.SimpleListFilter):
    """Filters by status, and shows only pending reviews by default."""

    title = "status"
    parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [*Review.Status.choices, ("all", "All")]

    def value(self) -> str:
        selected = super().value()
        return selected if selected in (*Review.Status.values, "all") else Review.Status.PENDING

    def choices(self, changelist: Any) -> Any:
        # Leave out Django's own "All", which would select the default.
        return list(super().choices(changelist))[1:]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Review]) -> QuerySet[Review]:
        return queryset if self.value() == "all" else queryset.filter(status=self.value())


@admin.register(Review)
class ReviewAdmin(RecordAdmin):
    list_display = ("name", "state", "about", "since")
    list_filter = (QueueFilter, "run__pipeline")
    sortable_by = ("since",)
    search_fields = ("id",)
    search_help_text = "By words of the file's name."

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> tuple[Any, bool]:
        words = search_term.split()
        return queryset.filter(run__document__in=documents_named(words)) if words else queryset, False

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        return ("created_at",) if request.GET.get("status", "pending") == "pending" else ("-created_at",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Review]:
        reviews = super().get_queryset(request).select_related("run__pipeline", "decided_by")
        return reviews.defer("original_value", "edited_value")

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        changelist = super().get_changelist_instance(request)
        add_filenames([review.run for review in changelist.result_list])
        return changelist

    @admin.display(description="Document")
    def name(self, review: Any) -> str:
        return format_html('{}<div class="quiet">{}</div>', _title(review), review.run.pipeline)

    @admin.display(description="Status")
    def state(self, review: Review) -> str:
        return format_html(
            '<span class="status {}">{}</span><div class="quiet">{}</div>', *_status_badge(review), review.decider or ""
        )

    @admin.display(description="About")
    def about(self, review: Review) -> str:
        """Say what the review is about and, once it is approved, what has become of its run."""
        if review.status != Review.Status.APPROVED:
            return _subject(review)
        outcome = render_to_string("admin/loops/run/state.html", {"state": state_of(review.run)})
        return format_html('{}<div class="quiet">{}</div>', outcome, _subject(review))

    @admin.display(description="Requested", ordering="created_at")
    def since(self, review: Review) -> str:
        if review.decided_at:
            return minute(review.created_at)
        age = timesince(review.created_at, depth=1)
        return "Just now" if age.startswith("0") else f"{age} ago"

    def get_urls(self) -> list[URLPattern]:
        return [self.route("outcomes/", self.outcomes_view, "outcomes"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"outcomes": outcomes_of(recent_approvals(request))})

    def outcomes_view(self, request: HttpRequest) -> HttpResponse:
        """Render the outcomes again for a page that polls them, unless they are unchanged."""
        require(request, "loops.view_review")
        review = self.visible(request, request.GET["review"]) if "review" in request.GET else None
        outcomes = outcomes_of([review] if review else recent_approvals(request))
        if outcomes["revision"] == request.GET.get("revision"):
            return HttpResponse(status=204)
        return self.page(request, "outcomes", outcomes=outcomes, review=review)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        review = self.visible(request, object_id)
        add_filenames([review.run])
        may_decide = review.status == Review.Status.PENDING and request.user.has_perm(_DECIDE)
        origins = origins_of(review.run, review.node, review.value)
        marks = findings_by_path(review.value, review.run, review.findings, origins)
        locale, fields = plan_of(review.run.version_id).locale, editable_fields(review) if may_decide else NO_FIELDS
        posted = request.POST if may_decide and request.POST else None
        form = SheetForm(posted, review.value, marks, locale, fields, origins)
        if "decision" in request.POST:
            require(request, _DECIDE)
            if self._decide(request, review, form):
                return redirect(self._url_after(request, review))
        next_review = self._next_review_id(request, review)
        findings = sorted(review.findings, key=lambda finding: finding["severity"])[:_MAX_FINDINGS]
        return self.page(
            request,
            "review",
            title=f"Review of {_title(review)}",
            is_nav_sidebar_enabled=False,
            review=review,
            form=form,
            may_decide=may_decide,
            viewer=viewer_of(request, review.run.document),
            findings=[(each["severity"], place_of(each, review.run.version_id), each["message"]) for each in findings],
            outcomes=outcomes_of([review] if review.decided_at else recent_approvals(request)),
            changes=list(differences(review.original_value, review.value)),
            next_review=next_review and _url(request, next_review),
            note=request.POST.get("note", ""),
            max_note_length=MAX_NOTE_LENGTH,
        )

    def _decide(self, request: HttpRequest, review: Any, form: SheetForm) -> bool:
        """Record the posted decision, and tell the user. Return whether it was recorded."""
        user, note = cast(User, request.user), request.POST.get("note", "").replace("\0", "").strip()
        try:
            if request.POST["decision"] == "reject":
                decided = reject(review, user, note)
            elif not form.is_bound:
                # The review is already decided. This call raises a Conflict that says by whom.
                decided = approve(review, user, note=note)
            elif form.is_valid() and not form.is_navigation:
                decided = approve(review, user, form.cleaned_data["value"], note)
            else:
                return False
        except Refusal as refusal:
            cause = f"{refusal.faults[0]['detail']} Your decision was not recorded."
            is_still_editable = Review.objects.filter(pk=review.pk, status=Review.Status.PENDING).exists()
            messages.error(request, cause if is_still_editable else with_quote(cause, request.POST))
            return False
        left = self._queue(request).count()
        rest = f"{left:,} more {pluralize(left, 'is,are')} waiting." if left else "The queue is empty."
        messages.success(
            request, f"You {decided.status} {_title(review)}{' with your changes' if decided.edited else ''}. {rest}"
        )
        return True

    def _queue(self, request: HttpRequest) -> QuerySet[Review]:
        """Return the pending reviews, oldest first, keeping the list's filter by pipeline."""
        pending = Review.objects.filter(status=Review.Status.PENDING).order_by("created_at")
        pipeline = parse_number(QueryDict(request.GET.get(_FILTERS, "")).get("run__pipeline__id__exact"))
        return pending.filter(run__pipeline=pipeline) if pipeline else pending

    def _next_review_id(self, request: HttpRequest, review: Review) -> Any:
        """Return the id of the next review in the queue. It wraps around, to reach skipped ones."""
        others = self._queue(request).exclude(pk=review.pk).values_list("pk", flat=True)
        return others.filter(created_at__gte=review.created_at).first() or others.first()

    def _url_after(self, request: HttpRequest, review: Review) -> str:
        next_review = self._next_review_id(request, review)
        return _url(request, next_review) if next_review else reverse("admin:loops_review_changelist")


def _url(request: HttpRequest, review_id: Any) -> str:
    return reverse("admin:loops_review_change", args=[review_id], query=request.GET)


def _title(review: Any) -> str:
    return review.run.filename or f"run {review.run}"


def _subject(review: Review) -> str:
    if review.note or not review.findings:
        return shorten(review.note or review.instructions, 90)
    more = len(review.findings) - 1
    return shorten(review.findings[0]["message"], 80) + (f" (and {more:,} more)" if more else "")


def _status_badge(review: Review) -> tuple[str, str]:
    """Return the CSS class and the text of the review's status."""
    return "waiting" if review.status == Review.Status.PENDING else review.status, review.status
