"""Finds what people have changed in a run's values, and a new correction of an earlier node would discard."""

from itertools import takewhile
from typing import Any, NamedTuple

from loops.contract.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.engine.records.steps import load_outcome
from loops.models import Event, Review, Run
from loops.runs.reading import describe_step
from loops.runs.retrying import nodes_following


class EarlierEdit(NamedTuple):
    """A node's payload before and after a correction or a reviewer changed it."""

    node: str
    user: str | None
    before: Any
    after: Any


def edits_discarded_by(run: Run, name: str) -> list[EarlierEdit]:
    """List the edits of the nodes that would run again after a correction of this node."""
    plan, following = plan_of(run.version_id), nodes_following(run, name)
    retries, edits = list(run.retries().select_related("user")), []
    for node in (node for node in plan.graph.nodes if node.name in following):
        if retries and node.name in retries[-1].corrections:
            edits.append(_correction(run, node, retries))
        if node.type == "review" and (review := _edited_review(run, node)):
            edits.append(EarlierEdit(node.name, review.decider, review.original_value, review.value))
    return edits


def _correction(run: Run, node: GraphNode, retries: list[Event]) -> EarlierEdit:
    """Sum up the corrections of a node that are in force, in the name of the user who made the last one."""
    # Each retry repeats the earlier corrections that are still in force.
    in_force = list(takewhile(lambda retry: node.name in retry.corrections, reversed(retries)))[::-1]
    payloads = [retry.corrections[node.name]["payload"] for retry in in_force]
    step = in_force[0].replaced_steps.filter(path="", node=node.name).first()
    user = in_force[payloads.index(payloads[-1])].user
    before = load_outcome(step, node, run).payload if step else None
    return EarlierEdit(node.name, user.get_username() if user else None, before, payloads[-1])


def _edited_review(run: Run, node: GraphNode) -> Review | None:
    """Return the review whose edited value is this node's payload now, if there is one."""
    review_id = (describe_step(run, node.name) or {})["metadata"].get("reviewId")
    return run.reviews.filter(pk=review_id, edited=True).first() if review_id else None
