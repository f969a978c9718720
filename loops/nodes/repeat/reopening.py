"""Readies a Repeat's rows for a retry of its run."""

from itertools import dropwhile

from loops.definitions.graph import GraphNode
from loops.engine import records
from loops.engine.frame import parse_path
from loops.engine.outcome import COMPLETED, FAILED, RUNNING, Outcome
from loops.models import Event, Run, Step
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.variables import chained_variables
from stores.refusals import Conflict
from stores.values.codec import decode


def has_acted(rows: Rows) -> bool:
    return rows.all_passes().filter(acted=True).exists() or (
        rows.all_steps().filter(acted=True, after_failure=False).exists()
    )


def reopen(run: Run, node: GraphNode, step: Step, retry: Event) -> None:
    """If a pass has acted, the failed ones go on from their failed steps. Else all run afresh, on today's data.

    So do those of a failure branch: the next failure may give it other items.
    """
    rows = Rows(run, node, parse_path(step.path))
    if step.after_failure and step.committed and step.status == COMPLETED:
        # Like any such step that has written, it is recalled and does not run again.
        return
    if step.after_failure or not has_acted(rows):
        rows.all_steps().filter(replaced_by=None).update(replaced_by=retry)
        rows.all_passes().delete()
        return
    failed = rows.passes().filter(status=FAILED)
    indexes = sorted(failed.values_list("index", flat=True))
    if indexes:
        _refuse_broken_chain(rows)
    for index in indexes:
        for inner in rows.steps_in(index).filter(replaced_by=None).defer("record"):
            member = next(each for each in node.body.nodes if each.name == inner.node)
            if inner.after_failure or (inner.status == FAILED and not member.recovers):
                Step.objects.filter(pk=inner.pk).update(replaced_by=retry)
                member.action.on_retry(run, member, inner, retry)
    failed.delete()
    # It carries the pages' bounds over, which the Store's new entries must not move.
    record = records.pack(Outcome(state=decode(step.record).get("state")))
    times = {"started_at": retry.created_at, "finished_at": retry.created_at}
    Step.objects.create(run=run, node=node.name, path=step.path, status=RUNNING, record=record, acted=True, **times)


def _refuse_broken_chain(rows: Rows) -> None:
    """A running total that later passes have carried on would lack what a failed pass has yet to add."""
    chained, yet_to_change = chained_variables(rows.node), set[str]()
    for summary in rows.passes().order_by("index").values_list("summary", flat=True):
        appended = [name for name in summary.get("appended", ()) if name in chained]
        if changed := yet_to_change.intersection([*summary.get("assigned", ()), *appended]):
            raise Conflict(
                "already_acted",
                f"Passes of {rows.node.name} after the failed one have changed vars.{min(changed)}, and the Repeat"
                " has written, called or sent. Revert the run, and upload the document again.",
            )
        if error := summary.get("error"):
            yet_to_change |= _variables_set_from(error["node"], rows.node)


def _variables_set_from(failed: str, repeat: GraphNode) -> set[str]:
    rest = dropwhile(lambda node: all(each.name != failed for each in node.with_body()), repeat.body.nodes)
    return {name for node in rest for name in node.variables_set}
