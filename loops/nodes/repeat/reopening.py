"""Readies a Repeat's rows for a retry of its run."""

from common.values.codec import decode
from loops.contract.frame import parse_path
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import FAILED, RUNNING, Outcome
from loops.engine import records, rewrites
from loops.models import Event, Run, Step
from loops.nodes.repeat.chains import refuse_broken_chain
from loops.nodes.repeat.rows import Rows


def has_acted(rows: Rows) -> bool:
    return rows.all_passes().filter(acted=True).exists() or (
        rows.all_steps().filter(acted=True, after_failure=False).exists()
    )


def reopen(run: Run, plan: Plan, node: GraphNode, step: Step, retry: Event) -> None:
    """If a pass has acted, the failed ones go on from their failed steps. Else all run afresh, on today's data.

    So do those of a failure branch: the next failure may give it other items.
    """
    rows = Rows(run, node, parse_path(step.path))
    if step.after_failure and rewrites.stands(step, node, run):
        # Like any such step that has written, it is recalled and does not run again.
        return
    if step.after_failure or not has_acted(rows):
        rows.all_steps().filter(replaced_by=None).update(replaced_by=retry)
        rows.all_passes().delete()
        return
    failed = rows.passes().filter(status=FAILED)
    indexes = sorted(failed.values_list("index", flat=True))
    if indexes:
        refuse_broken_chain(rows, plan)
    for index in indexes:
        for inner in rows.steps_in(index).filter(replaced_by=None).defer("record"):
            member = next(each for each in node.body.nodes if each.name == inner.node)
            if inner.after_failure or (inner.status == FAILED and not member.recovers):
                Step.objects.filter(pk=inner.pk).update(replaced_by=retry)
                member.action.on_retry(run, member, inner, retry)
    failed.delete()
    # It carries the pages' bounds over, which the Store's new entries must not move.
    earlier = decode(step.record)
    record = records.pack(Outcome(state=earlier.get("state")), reads=earlier.get("reads"))
    times = {"started_at": retry.created_at, "finished_at": retry.created_at}
    place = {"run": run, "node": node.name, "path": step.path}
    Step.objects.create(**place, status=RUNNING, record=record, acted=True, is_outdated=step.is_outdated, **times)
