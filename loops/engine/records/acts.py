"""What a run has done that cannot be undone: its writes, calls and messages, over all of its attempts.

Retries and rechecks both ask here whether a step has already acted. The questions need no database.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from loops.contract.context import RunContext, per_attempt
from loops.contract.graph import GraphNode
from loops.contract.interfaces import StartsRuns
from loops.models import Pass, Run, Step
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
        # Both are indexed by node, and by the path of each pass around the act.
        self._written: dict[tuple[str, str], list[Written]] = defaultdict(list)
        # The value is False if the node has acted only after a failure.
        self._acted: dict[tuple[str, str], bool] = defaultdict(bool)

    def add_batch(self, node: str, path: str, store_id: int, first: int, last: int) -> None:
        for prefix in _prefixes(path):
            self._written[node, prefix].append(Written(self._batch_count, store_id, first, last))
        self._batch_count += 1

    def add_act(self, node: str, path: str, after_failure: bool = False) -> None:
        for prefix in _prefixes(path):
            self._acted[node, prefix] |= not after_failure

    def add_committed(self, batches: Iterable[Batch], rows: Iterable[Step | Pass]) -> None:
        """Add what a commit has just saved."""
        for batch in batches:
            self.add_batch(batch.node, batch.path, batch.store_id, batch.first_position, batch.last_position)
        for row in rows:
            if row.acted and isinstance(row, Pass):
                self.add_act(row.node, pass_path(row.path, row.index))
            elif row.acted and isinstance(row, Step):
                self.add_act(row.node, row.path, row.after_failure)

    def has_acted(self, node: GraphNode, path: str, after_failure_too: bool = False) -> bool:
        """Tell whether the node has written, called or sent. By default, failure branches do not count."""
        found = (self._acted.get((member.name, path)) for member in node.with_body())
        return any(each is not None if after_failure_too else each for each in found)

    def has_written(self, node: GraphNode, path: str) -> bool:
        return any((member.name, path) in self._written for member in node.with_body())

    def written_by(self, node: GraphNode, path: str) -> list[Written]:
        """List the node's batches in commit order."""
        return sorted(each for member in node.with_body() for each in self._written.get((member.name, path), ()))

    def count_entries(self, node: GraphNode, path: str) -> int:
        return sum(batch.last - batch.first + 1 for batch in self.written_by(node, path))

    def has_handled_items(self, node: GraphNode) -> bool:
        """Tell whether the node goes through a list, and has stored items of it or handed them on.

        This counts behind an `always` edge too: corrected items would then be left out, or be stored twice.
        """
        if not (node.is_container or (isinstance(node.action, StartsRuns) and node.action.hands_on_items)):
            return False
        return any(
            (member.name, "") in (self._acted if isinstance(member.action, StartsRuns) else self._written)
            for member in node.with_body()
            if not member.only_after_failure
        )


def load_acts(run: Run) -> Acts:
    """Read a run's acts from the database."""
    acts, batches = Acts(), Batch.objects.filter(run=run.id).order_by("id")
    for batch in batches.values_list("node", "path", "store_id", "first_position", "last_position"):
        acts.add_batch(*batch)
    for step in run.steps.filter(acted=True).values_list("node", "path", "after_failure"):
        acts.add_act(*step)
    for node, path, index in run.passes.filter(acted=True).values_list("node", "path", "index"):
        acts.add_act(node, pass_path(path, index))
    return acts


@per_attempt
def acts_of(context: RunContext) -> Acts:
    """Return the run's acts. Each commit adds its own."""
    return load_acts(context.run) if context.run.attempt > 1 else Acts()


def pass_path(container_path: str, index: int) -> str:
    return f"{container_path}.{index}" if container_path else str(index)


def _prefixes(path: str) -> Iterator[str]:
    indexes = path.split(".") if path else []
    return (".".join(indexes[:depth]) for depth in range(len(indexes) + 1))
