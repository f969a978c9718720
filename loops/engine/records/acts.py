"""What a run has done that cannot be undone: its writes, calls and messages, over all of its attempts.

Retries and rechecks both ask here whether a step has already acted. The questions need no database.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from loops.contract.context import RunContext, per_attempt
from loops.contract.frame import parse_path
from loops.contract.graph import GraphNode
from loops.contract.interfaces import StartsRuns
from loops.contract.outcome import PassPath
from loops.models import Run
from stores.models import Batch


class Written(NamedTuple):
    """One batch of the run's entries."""

    # From 0, in commit order.
    number: int
    store_id: int
    first: int
    last: int


class Acts:
    """Every question is about a node with its body, within the pass at a path. The empty path is the whole run."""

    def __init__(self) -> None:
        self._batch_count = 0
        # All three are indexed by node, and by the path of each pass around the act.
        self._written: dict[tuple[str, PassPath], list[Written]] = defaultdict(list)
        self._acted: set[tuple[str, PassPath]] = set()
        self._acted_before_failure: set[tuple[str, PassPath]] = set()

    def add(self, batches: Iterable[Any], steps: Iterable[Any], passes: Iterable[Any] = ()) -> None:
        """Add saved `Batch` rows in their order, and `Step` and `Pass` rows, as models or as named tuples."""
        for batch in batches:
            written = Written(self._batch_count, batch.store_id, batch.first_position, batch.last_position)
            self._batch_count += 1
            for place in _places(batch.node, parse_path(batch.path)):
                self._written[place].append(written)
        for step in steps:
            if step.acted:
                self._add_act(step.node, parse_path(step.path), step.after_failure)
        for row in passes:
            if row.acted:
                self._add_act(row.node, (*parse_path(row.path), row.index), after_failure=False)

    def _add_act(self, node: str, path: PassPath, after_failure: bool) -> None:
        self._acted.update(_places(node, path))
        self._acted_before_failure.update(() if after_failure else _places(node, path))

    def has_acted(self, node: GraphNode, path: PassPath, after_failure_too: bool = False) -> bool:
        """Tell whether the node has written, called or sent. By default, failure branches do not count."""
        acted = self._acted if after_failure_too else self._acted_before_failure
        return any((member.name, path) in acted for member in node.with_body())

    def has_written(self, node: GraphNode, path: PassPath) -> bool:
        return any((member.name, path) in self._written for member in node.with_body())

    def written_by(self, node: GraphNode, path: PassPath) -> list[Written]:
        """List the node's batches in commit order."""
        return sorted(each for member in node.with_body() for each in self._written.get((member.name, path), ()))

    def count_entries(self, node: GraphNode, path: PassPath) -> int:
        return sum(batch.last - batch.first + 1 for batch in self.written_by(node, path))

    def has_handled_items(self, node: GraphNode) -> bool:
        """Tell whether the node goes through a list, and has stored items of it or handed them on.

        This counts behind an `always` edge too: corrected items would then be left out, or be stored twice.
        """
        if not (node.is_container or (isinstance(node.action, StartsRuns) and node.action.hands_on_items)):
            return False
        return any(
            (member.name, ()) in (self._acted if isinstance(member.action, StartsRuns) else self._written)
            for member in node.with_body()
            if not member.only_after_failure
        )


def load_acts(run: Run) -> Acts:
    """Read a run's acts from the database."""
    acts, batches = Acts(), Batch.objects.filter(run=run.id).order_by("id")
    acts.add(
        batches.values_list("node", "path", "store_id", "first_position", "last_position", named=True),
        run.steps.filter(acted=True).values_list("node", "path", "acted", "after_failure", named=True),
        run.passes.filter(acted=True).values_list("node", "path", "acted", "index", named=True),
    )
    return acts


@per_attempt
def acts_of(context: RunContext) -> Acts:
    """Return the run's acts. Each commit adds its own."""
    return load_acts(context.run) if context.run.attempt > 1 else Acts()


def _places(node: str, path: PassPath) -> list[tuple[str, PassPath]]:
    return [(node, path[:depth]) for depth in range(len(path) + 1)]
