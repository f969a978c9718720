"""Finds the sums and counts that a Store's retention could affect."""

from loops.definitions.publishing import plan_of
from loops.models import Pipeline
from loops.nodes.store import StoreNode
from stores.models import Store


def totals_over(store: Store) -> list[str]:
    """Name the nodes of published pipelines whose sum or count could be too low once this Store is pruned."""
    versions = Pipeline.objects.filter(current__nodes__type="store").order_by("slug").values_list("current", flat=True)
    return [
        f"{node.name} in {plan.slug}"
        for plan in map(plan_of, versions.distinct())
        for node in plan.nodes.values()
        if isinstance(node.action, StoreNode) and node.action.may_miss_pruned(store)
    ]
