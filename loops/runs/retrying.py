"""Resuming a failed run, perhaps with corrected data."""

from contextlib import suppress
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q

from common.exceptions import Conflict, Refusal
from common.values.codec import decode, shorten
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import COMPLETED, FAILED
from loops.contract.report import suggestion
from loops.definitions.correctable import why_never_correctable
from loops.definitions.publishing import plan_of
from loops.engine import leases, records, transitions
from loops.engine.stale import STALE_READ
from loops.models import Event, Review, Run, Step
from loops.nodes.review import ReviewNode
from loops.runs.locking import locked
from loops.runs.reading import current_steps


def retry(run: Run, user: User | None, corrections: dict[str, Any] | None = None, here: bool = False) -> Run:
    """`corrections` are payloads by node. With `here` the caller owns the run and must call `finish`."""
    plan, corrections = plan_of(run.version_id), corrections or {}
    with locked(run) as run:
        if run.status != Run.Status.FAILED or run.reverted_at:
            state = "reverted" if run.reverted_at else run.status
            raise Conflict("wrong_state", f"Only a failed run can be retried, and this one is {state}.")
        steps = current_steps([run])[run.id]
        following = _following(set(corrections), plan)
        for name, payload in corrections.items():
            _check_correction(name, steps, run)
            node = plan.nodes[name]
            node.action.check_correction(node, plan, records.unpack(steps[name], node, run).payload, payload)
        _refuse_second_effects(following, run)

        earlier = run.retries().last()
        in_force = {name: c for name, c in (earlier.corrections if earlier else {}).items() if name not in following}
        for name, payload in corrections.items():
            in_force[name] = {"payload": payload, "metadata": decode(steps[name].record).get("metadata", {})}
        event = Event.objects.create(run=run, kind=Event.Kind.RETRIED, user=user, error=run.error, corrections=in_force)
        again = _unfinished(run, steps, plan) | following | set(corrections)
        Step.objects.filter(pk__in=[steps[name].pk for name in again & steps.keys()]).update(replaced_by=event)
        for name in again & steps.keys():
            plan.nodes[name].action.on_retry(run, plan.nodes[name], steps[name], event)

        run.deaths = 0
        transitions.leave(run, Run.Status.QUEUED, None)
        if here:
            run.attempt, run.status = leases.claim(run.id) or 0, Run.Status.RUNNING
        else:
            transitions.enqueue(run)
    return run


def correctable(run: Run) -> list[str]:
    """The nodes upstream of the run's failure that a retry can correct, in their order."""
    plan, steps = plan_of(run.version_id), current_steps([run])[run.id]
    failed = plan.nodes[run.error["node"]].top if run.error and run.error["node"] else None
    names = []
    for node in plan.graph.nodes:
        # A failed step that has kept its payload can be corrected itself; for the others, the fault lies upstream.
        if failed and (node.name in failed.ancestors or (node is failed and not node.action.is_pure)):
            with suppress(Refusal):
                _check_correction(node.name, steps, run)
                _refuse_second_effects(_following({node.name}, plan), run)
                names.append(node.name)
    return names


def _check_correction(name: str, steps: dict[str, Step], run: Run) -> None:
    plan = plan_of(run.version_id)
    node, step = plan.nodes.get(name), steps.get(name)
    if node is None:
        raise Refusal("invalid_correction", f"There is no node {shorten(name)}{suggestion(name, steps)}")
    if reason := why_never_correctable(node, plan) or (name not in plan.correctable and _why_listing(node, run)):
        raise Conflict("not_correctable", reason)
    if step is None or step.status not in (COMPLETED, FAILED) or step.after_failure:
        raise Refusal("invalid_correction", f"{name} did not run before the failure, so it has nothing to correct.")


def _why_listing(node: GraphNode, run: Run) -> str | None:
    """Give the reason why the node can be corrected only if the pipeline lists it, or None if it need not."""
    advice = "unless the pipeline lists it under `correctable`."
    if not node.action.is_correctable_by_default:
        return f"Only upload, extract and review nodes can be corrected, so {node.name} cannot, {advice}"
    # That reviewer could make the same change, and is asked about it.
    is_editable_review = isinstance(node.action, ReviewNode) and node.action.editable
    if not is_editable_review and (review := _standing_approval(node, run)):
        return f"The approval in {review} would not be asked again, so {node.name} cannot be corrected, {advice}"
    return None


def _standing_approval(node: GraphNode, run: Run) -> Review | None:
    """Find an approval that a correction of the node leaves in force: in this run, or one that started it."""
    plan, chain = plan_of(run.version_id), [run]
    while origin := chain[-1].parent or chain[-1].forwarded_by:
        chain.append(origin)
    asked_again = {node.name, *_following({node.name}, plan)}
    standing = [each.name for each in plan.graph.nodes if each.name not in asked_again and not each.only_after_failure]
    approvals = Review.objects.filter(status=Review.Status.APPROVED)
    return approvals.filter(Q(run=run, node__in=standing) | Q(run__in=chain[1:])).first()


def _following(corrected: set[str], plan: Plan) -> set[str]:
    """The top-level nodes that depend on these, by edges, through variables or through the run's findings."""
    following: set[str] = set()
    variables_change = findings_change = False
    for node in plan.graph.nodes:
        is_reached = (variables_change and node.uses_variables) or (findings_change and node.uses_findings)
        if is_reached or not node.ancestors.isdisjoint(corrected | following):
            following.add(node.name)
        if node.name in corrected | following:
            variables_change |= bool(node.variables_set)
        findings_change |= node.name in corrected
    return following


def _refuse_second_effects(following: set[str], run: Run) -> None:
    """Earlier attempts count too: a call that went out then is not undone by one that could not connect since."""
    nodes = plan_of(run.version_id).nodes
    steps = run.steps.filter(path="", node__in=following).order_by("id")
    did: dict[str, bool] = {}
    for name, has_acted, after_failure in steps.values_list("node", "acted", "after_failure"):
        did[name] = did.get(name) or (has_acted and not after_failure)
    if acted := [name for name in did if did[name] or nodes[name].action.has_acted(run, nodes[name])]:
        raise Conflict(
            "already_acted",
            f"With this correction {', '.join(acted)} would run again after it has written, called or sent."
            " Correct a later node, or revert the run and upload a corrected document.",
        )


def _unfinished(run: Run, steps: dict[str, Step], plan: Plan) -> set[str]:
    """The steps that run again even without corrections."""
    if run.dry_run:
        return set(steps)
    before = [name for name, step in steps.items() if not step.after_failure]
    again = steps.keys() - before
    failed = {name for name in before if steps[name].status == FAILED and not plan.nodes[name].recovers}
    # A review whose value has gone stale asks again.
    stale = run.error["node"] if run.error and run.error["code"] == STALE_READ else None
    if stale in steps and isinstance(plan.nodes[stale].action, ReviewNode):
        again.add(stale)
    if plan.holds_writes and failed:
        # What was held since the last barrier is gone, and what was read since may be stale.
        order = [node.name for node in plan.graph.nodes if node.name in before]
        barriers = [index for index, name in enumerate(order) if plan.nodes[name].is_barrier]
        again |= set(order[barriers[-1] + 1 :] if barriers else order)
    return again | failed
