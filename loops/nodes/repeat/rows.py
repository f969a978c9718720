"""A Repeat step's rows in the database: a Pass for each pass, and the Steps within those that are kept."""

from collections.abc import Collection

from django.db.models import QuerySet

from loops.contract.frame import path_text
from loops.contract.graph import GraphNode
from loops.models import Pass, Run, Step
from loops.nodes.repeat.summary import Summary


class Rows:
    def __init__(self, run: Run, node: GraphNode, path: tuple[int, ...]) -> None:
        self.run, self.node, self.path = run, node, path

    def path_of(self, index: int) -> str:
        return path_text((*self.path, index))

    def passes(self) -> QuerySet[Pass]:
        return Pass.objects.filter(run=self.run, node=self.node.name, path=path_text(self.path))

    def steps_in(self, index: int) -> QuerySet[Step]:
        """With those that a retry has replaced."""
        names = [node.name for node in self.node.body.nodes]
        return Step.objects.filter(run=self.run, path=self.path_of(index), node__in=names).order_by("id")

    def indexes_with_steps(self) -> dict[int, bool]:
        """Each with whether any of its steps is current."""
        steps = self._within(Step, [node.name for node in self.node.body.nodes], path_text(self.path))
        found: dict[int, bool] = {}
        for path, retry in steps.values_list("path", "replaced_by").distinct():
            index = int(path.rpartition(".")[2])
            found[index] = found.get(index, False) or retry is None
        return found

    def all_passes(self, index: int | None = None) -> QuerySet[Pass]:
        """With those of inner Repeats. With `index`, only those within that pass."""
        return self._all(Pass, index)

    def all_steps(self, index: int | None = None) -> QuerySet[Step]:
        return self._all(Step, index).exclude(node=self.node.name)

    def _all(self, model: type[Pass] | type[Step], index: int | None) -> QuerySet:
        path = path_text(self.path) if index is None else self.path_of(index)
        return self._within(model, [node.name for node in self.node.with_body()], path)

    def _within(self, model: type[Pass] | type[Step], nodes: Collection[str], path: str) -> QuerySet:
        rows = model.objects.filter(run=self.run, node__in=nodes)
        # "/" follows "." and precedes the digits, so this range is the path and those below it.
        return rows.filter(path__gte=path, path__lt=f"{path}/") if path else rows

    def new_pass(self, index: int, status: str, summary: Summary, item: bytes | None = None) -> Pass:
        return Pass(
            run_id=self.run.id,
            node=self.node.name,
            path=path_text(self.path),
            index=index,
            status=status,
            acted=summary.acted,
            summary=summary,
            item=item,
        )
