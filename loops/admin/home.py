"""The statistics on the admin's home page."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.contrib import admin
from django.contrib.postgres.fields import ArrayField
from django.db.models import Count, DateTimeField, F, Func, IntegerField, Max, QuerySet, Value
from django.db.models.functions import Collate
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from loops.admin.runs.filters import error_part, runs_of
from loops.models import Delivery, Review, Run

DAYS = 14
_MAX_FAILURES = 6
# In the order in which they are stacked in a bar, from the bottom.
_OUTCOMES = ("completed", "failed", "cancelled", "unfinished")


class Tile(NamedTuple):
    """A count of things that are pending, with a link to their list."""

    label: str
    number: int
    url: str
    needs_action: bool = False


class Day(NamedTuple):
    """One bar of the chart of runs."""

    day: date
    url: str
    total: int
    # Each outcome with its count and its percentage of the chart's height.
    parts: list[tuple[str, int, str]]


def overview(request: HttpRequest) -> dict[str, Any]:
    """Return the home page's context. It is empty for a user who may not view runs."""
    if not (request.user.has_perm("loops.view_run") or request.user.has_perm("loops.view_own_run")):
        return {}
    runs, today = runs_of(request), timezone.localdate()
    midnights = [
        timezone.make_aware(datetime.combine(today - timedelta(ago), time())) for ago in range(DAYS - 1, -2, -1)
    ]
    recent = runs.filter(created_at__gte=midnights[0], dry_run=False)
    days = _days(recent, midnights)
    return {
        "waiting": _tiles(request, runs),
        "days": days,
        "busiest": max(day.total for day in days),
        "totals": [(outcome, sum(day.parts[at][1] for day in days)) for at, outcome in enumerate(_OUTCOMES)],
        "failures": _failures(recent, midnights[0]),
    }


def _changelist_url(model: str, **filters: Any) -> str:
    return f"{reverse(f'admin:loops_{model}_changelist')}?{urlencode(filters)}"


def _tiles(request: HttpRequest, runs: QuerySet[Run]) -> list[Tile]:
    unfinished = (Run.Status.QUEUED, Run.Status.RUNNING, Run.Status.WAITING)
    counts = dict(runs.filter(status__in=unfinished).values_list("status").annotate(count=Count("*")))
    waiting = []
    for model, status, label in ((Review, "pending", "Reviews to do"), (Delivery, "failed", "Failed deliveries")):
        name = model.__name__.lower()
        if admin.site.is_registered(model) and request.user.has_perm(f"loops.view_{name}"):
            count = model.objects.filter(status=status).count()
            waiting.append(Tile(label, count, _changelist_url(name, status=status), needs_action=True))
    return waiting + [
        Tile(f"Runs {each}", counts.get(each, 0), _changelist_url("run", status__exact=each)) for each in unfinished
    ]


def _days(runs: QuerySet[Run], midnights: list[datetime]) -> list[Day]:
    # width_bucket is several times faster than turning each run's time into a local date.
    bounds = Value(midnights, ArrayField(DateTimeField()))
    day = Func(F("created_at"), bounds, function="width_bucket", output_field=IntegerField())
    counts: list[Counter[str]] = [Counter() for _ in range(DAYS)]
    for number, status, count in runs.values_list(day, "status").annotate(count=Count("*")):
        counts[min(number, DAYS) - 1][status if status in Run.FINISHED else "unfinished"] += count
    busiest = max(each.total() for each in counts) or 1
    return [
        Day(
            start.date(),
            _changelist_url("run", created_at__gte=start, created_at__lt=end, dry_run__exact=0),
            count.total(),
            [(outcome, count[outcome], f"{count[outcome] / busiest:.2%}") for outcome in _OUTCOMES],
        )
        for start, end, count in zip(midnights[:-1], midnights[1:], counts, strict=True)
    ]


def _failures(runs: QuerySet[Run], since: datetime) -> list[dict[str, Any]]:
    """Return the most common failures, grouped by pipeline, error code and node."""
    most_common = (
        runs.filter(status=Run.Status.FAILED)
        .values("pipeline", slug=F("pipeline__slug"), code=error_part("code"), node=error_part("node"))
        .annotate(count=Count("*"), example=Max(Collate(error_part("message"), "C")))
        .order_by("-count", "slug", "code", "node")
    )
    filters = {"created_at__gte": since, "dry_run__exact": 0}
    return [
        dict(
            each,
            url=_changelist_url(
                "run", pipeline__id__exact=each["pipeline"], failure=f"{each['code']}:{each['node'] or ''}", **filters
            ),
        )
        for each in most_common[:_MAX_FAILURES]
    ]
