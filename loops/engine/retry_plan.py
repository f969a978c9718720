"""Decides what a retry does with each step: replay it, run it again, or refuse the retry.

`plan_retry` is a pure function. loops.runs.retrying loads its input, and carries its plan out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from common.exceptions import Conflict, Refusal
from common.values.codec import shorten
from loops.contract.graph import GraphNode, Plan
from loops.contract.interfaces import Correctable, Waits
from loops.contract.outcome import COMPLETED, FAILED, Error
from loops.contract.report import suggestion
from loops.definitions.correctable import why_never_correctable
from loops.engine.passes.variables import refuse_broken_chain
from loops.engine.policies import policy_for
from loops.engine.records.acts import Acts, pass_path
from loops.engine.replay import is_replayable
from loops.engine.stale import STALE_READ
from loops.models import Pass, Step


class Approval(NamedTuple):
    label: str
    # None if it was given in a run that started this one.
    node: str | None


@dataclass
class RunHistory:
    """What a failed run has done."""

    error: Error | None
    is_dry_run: bool
    acts: Acts
    # The current steps of the top level, and within passes those that failed or followed a failure.
    steps: Sequence[Step]
    # The failed passes, and all passes of a container with `carried_variables`, in their order.
    passes: Sequence[Pass] = ()
    approvals: Sequence[Approval] = ()


@dataclass
class RetryPlan:
    """Every step that is not listed here is replayed."""

    # The top-level nodes that depend on a corrected one.
    following: set[str]
    rerun: list[Step] = field(default_factory=list)
    # The containers among `rerun` that start over, and those that go on from the failed steps of their failed passes.
    restart: list[Step] = field(default_factory=list)
    resume: list[Step] = field(default_factory=list)


def plan_retry(plan: Plan, history: RunHistory, corrected: Collection[str] = ()) -> RetryPlan:
    """Plan a retry that corrects these nodes. Raise a `Refusal` if that would act twice or get round a reviewer."""
    steps = {step.node: step for step in history.steps if not step.path}
    for name in corrected:
        _check_correction(name, steps, plan, history)
    retry = RetryPlan(_following(set(corrected), plan))
    following = [node for node in plan.graph.nodes if node.name in retry.following]
    acts = history.acts
    if acted := [node.name for node in following if acts.has_acted(node, "") or acts.has_handled_items(node)]:
        raise Conflict(
            "already_acted",
            f"With this correction {', '.join(acted)} would run again after it has written, called or sent."
            " Correct a later node, or revert the run and upload a corrected document.",
        )
    again = {*_unfinished(steps, plan, history), *retry.following, *corrected}
    retry.rerun = [step for name, step in steps.items() if name in again]
    _plan_containers(retry, plan, history)
    return retry


def _unfinished(steps: dict[str, Step], plan: Plan, history: RunHistory) -> Iterator[str]:
    """Yield the top-level steps that run again even without corrections."""
    yield from (name for name, step in steps.items() if _is_part_of_failure(step, plan))
    before = [node for node in plan.graph.nodes if node.name in steps and not steps[node.name].after_failure]
    has_failed_step = any(_is_part_of_failure(steps[node.name], plan) for node in before)
    yield from (node.name for node in policy_for(plan, history.is_dry_run).lost_by_failure(before, has_failed_step))
    # A review whose approved value has gone stale asks again.
    stale = history.error["node"] if history.error and history.error["code"] == STALE_READ else None
    if stale and isinstance(plan.nodes[stale].action, Waits):
        yield stale


def _is_part_of_failure(step: Step, plan: Plan) -> bool:
    return step.after_failure or (step.status == FAILED and not plan.nodes[step.node].recovers)


def _plan_containers(retry: RetryPlan, plan: Plan, history: RunHistory) -> None:
    """Decide for each container that runs again what becomes of its passes. Inner steps join `rerun` as it goes."""
    passes, inner_steps = defaultdict(list), defaultdict(list)
    for row in history.passes:
        passes[row.node, row.path].append(row)
    for step in history.steps:
        if _is_part_of_failure(step, plan):
            inner_steps[plan.nodes[step.node].parent, step.path].append(step)
    for step in retry.rerun:
        node = plan.nodes[step.node]
        if not node.has_body_steps or (step.after_failure and is_replayable(step, node, history.acts)):
            continue
        # On a failure branch it starts over in any case, because the next failure may give it other items.
        if step.after_failure or not history.acts.has_acted(node, step.path):
            retry.restart.append(step)
            continue
        retry.resume.append(step)
        if failed := [row for row in passes[step.node, step.path] if row.status == FAILED]:
            refuse_broken_chain(node, plan, passes[step.node, step.path])
            retry.rerun += [inner for row in failed for inner in inner_steps[node, pass_path(step.path, row.index)]]


def _following(corrected: set[str], plan: Plan) -> set[str]:
    """List the top-level nodes that depend on these: by edges, through variables or through the run's findings."""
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


def _check_correction(name: str, steps: dict[str, Step], plan: Plan, history: RunHistory) -> None:
    node, step = plan.nodes.get(name), steps.get(name)
    if node is None:
        raise Refusal("invalid_correction", f"There is no node {shorten(name)}{suggestion(name, steps)}")
    if reason := why_never_correctable(node, plan) or _why_listing_is_needed(node, plan, history):
        raise Conflict("not_correctable", reason)
    if step is None or step.status not in (COMPLETED, FAILED) or step.after_failure:
        raise Refusal("invalid_correction", f"{name} did not run before the failure, so it has nothing to correct.")


def _why_listing_is_needed(node: GraphNode, plan: Plan, history: RunHistory) -> str | None:
    """Return the reason why the pipeline must list the node under `correctable`, or None if that is no obstacle."""
    assert isinstance(node.action, Correctable)
    advice = "unless the pipeline lists it under `correctable`."
    if node.name in plan.correctable or node.action.reviews_corrections:
        return None
    if node.action.needs_listing:
        return f"Only upload, extract and review nodes can be corrected, so {node.name} cannot, {advice}"
    asked_again = {node.name, *_following({node.name}, plan)}
    for label, name in history.approvals:
        if name is None or not (name in asked_again or plan.nodes[name].only_after_failure):
            return f"The approval in {label} would not be asked again, so {node.name} cannot be corrected, {advice}"
    return None
