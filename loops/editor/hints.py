"""Help with expressions: what one could read where it stands, and what it gives in a trial."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from common.templatetags.values import json_line
from common.values.codec import encode, shorten
from loops.contract.fields import Source
from loops.contract.graph import GraphNode, Plan
from loops.definitions.references import visible_from
from loops.editor.controls import Control
from loops.editor.trial import Trial, containers_of
from loops.expressions.compiler import Scope
from loops.expressions.errors import ExpressionError
from loops.expressions.filters.registry import FILTERS
from loops.expressions.syntax import has_expression
from loops.expressions.values import ValueCompiler

_PATHS_PER_NAME, _MAX_STEPS = 150, 5
_OF_A_PASS = ("payload.item", "payload.index", "payload.isFirst", "payload.isLast", "metadata.itemCount")
_OF_THE_RUN = ("id", "pipeline", "startedAt", "url", "findings")


class Result(NamedTuple):
    text: str
    is_error: bool = False


def suggestions(node: GraphNode, plan: Plan, form: Control, trial: Trial | None, on_edge: bool) -> dict[str, Any]:
    """Paths with a glimpse of their values: the item's fields, each node's from the nearest on, and then the rest."""
    scope = _scope(node, trial, on_edge)
    visible = visible_from(node, plan) | ({node.name} if on_edge else set())
    body = [member.name for member in node.body.nodes]
    in_order = [member.name for top in plan.graph.nodes for member in top.with_body() if member.name in visible]
    paths = [pair for name in reversed(in_order) for pair in _of_node(name, name in containers_of(node), scope)]
    items = tuple(f"{name}.payload.item" for name in containers_of(node))
    paths.sort(key=lambda pair: _remoteness(pair[0], items))
    paths += [*islice(_paths("vars", scope.get("vars", {})), _PATHS_PER_NAME), *((f"run.{k}", "") for k in _OF_THE_RUN)]
    of_pass = trial.final_scopes.get(node.name, {}) if trial else {}
    item = _first_item(form, plan, scope)
    return {
        "paths": paths,
        # Only for the controls that may read them.
        "item": list(islice(_paths("item", item["item"]), _PATHS_PER_NAME)) if item else [("item", "")],
        "secrets": [("secrets.", "")],
        "pass": [pair for name in (*body, node.name) for pair in _of_node(name, name == node.name, of_pass)],
        "filters": [(name, "") for name in sorted(FILTERS)],
    }


def _remoteness(path: str, items: tuple[str, ...]) -> int:
    steps = path.count(".") + path.count("[")
    if path.startswith(items) and steps <= 3:
        return 0
    return 1 if steps <= 2 and path.partition(".")[2].startswith("payload") else 2


def _scope(node: GraphNode, trial: Trial | None, on_edge: bool) -> Scope:
    """For a node that the trial did not reach, what there was when it ended."""
    if trial is None:
        return {}
    if node.name in trial.scopes and not on_edge:
        return trial.scopes[node.name]
    ended = (trial.final_scopes.get(name) for name in (*reversed(containers_of(node)), None))
    return next(filter(None, ended), {})


def _of_node(name: str, is_around: bool, scope: Scope) -> list[tuple[str, str]]:
    entry = scope.get(name)
    if not entry or entry["payload"] is None:
        return [(f"{name}.{path}", "") for path in (_OF_A_PASS if is_around else ("payload", "metadata"))]
    parts = (_paths(f"{name}.{key}", entry[key]) for key in ("payload", "metadata") if key == "payload" or entry[key])
    return [pair for part in parts for pair in islice(part, _PATHS_PER_NAME)]


def _paths(root: str, value: Any) -> Iterator[tuple[str, str]]:
    queue = deque([(root, value, 0)])
    while queue:
        path, value, steps = queue.popleft()
        if isinstance(value, dict):
            yield path, f"{len(value):,} field{'s' * (len(value) != 1)}"
            members = [(_step(key), value[key]) for key in islice(value, _PATHS_PER_NAME)]
        elif isinstance(value, list):
            yield path, f"list of {len(value):,}"
            members = [("[0]", member) for member in value[:1]]
        else:
            yield path, shorten(json_line(value), 30)
            members = []
        queue.extend((path + step, member, steps + 1) for step, member in members if steps < _MAX_STEPS)


def _step(key: str) -> str:
    return f".{key}" if key.isidentifier() else f"[{encode(key).decode()}]"


def _first_item(form: Control, plan: Plan, scope: Scope) -> Scope:
    for control in form.children:
        if control.expression and issubclass(control.expression, Source) and control.text:
            with suppress(ExpressionError):
                items = ValueCompiler(plan.locale).compile(control.value)(scope)
                if items and isinstance(items, list):
                    return {"item": items[0]}
    return {}


def show_results(node: GraphNode, plan: Plan, form: Control, trial: Trial, on_edge: bool) -> None:
    """Gives each expression of a node that the trial reached its value. One that reads `item` has the first."""
    if node.name not in trial.scopes or (on_edge and node.name in trial.unfinished):
        return
    scope = _scope(node, trial, on_edge)
    item = _first_item(form, plan, scope)
    for control in form.walk():
        if control.expression and isinstance(control.value, str) and has_expression(control.value):
            own = trial.final_scopes.get(node.name) if control.expression.reads_pass else scope
            control.result = own and _evaluate(control, own | item, plan)


def _evaluate(control: Control, scope: Scope, plan: Plan) -> Result | None:
    assert control.expression
    compiler = ValueCompiler(plan.locale, in_key=control.expression.kind == "key")
    evaluate = compiler.compile(control.value)
    # Secrets are never in a scope, so never shown.
    if compiler.faults or any(name in control.expression.extra_names - scope.keys() for name, _ in compiler.references):
        return None
    try:
        value = evaluate(scope)
    except ExpressionError as error:
        return Result(str(error), is_error=True)
    shown = json_line(value)
    is_long_list = isinstance(value, list) and len(shown) > 80
    return Result(f"list of {len(value):,}: {shorten(shown, 80)}" if is_long_list else shorten(shown, 200))
