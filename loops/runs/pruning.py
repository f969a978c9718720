"""Prunes the Stores, and deletes the batches that neither an entry nor a run needs any more."""

from django.db.models import Exists, OuterRef

from loops.models import Run
from stores.retention import empty_batches, limited_stores, prune_all


def prune_stores() -> None:
    """Prune each Store. A run that can resume or be retried keeps its batches: they tell it what it has written."""
    prune_all()
    can_go_on = Run.objects.filter(reverted_at=None).exclude(status__in=(Run.Status.COMPLETED, Run.Status.CANCELLED))
    for store in limited_stores():
        empty_batches(store).exclude(Exists(can_go_on.filter(pk=OuterRef("run")))).delete()
