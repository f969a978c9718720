"""Follows values through a plan: where each Store read ends up, and which nodes each node depends on.

The engine uses this to decide which reads a commit must check, and which steps to evaluate again if one has changed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from loops.contract.fields import Expression
from loops.contract.graph import Flow, Graph, GraphNode, Plan, Reach, Use, overlap
from loops.contract.interfaces import CallsOut
from loops.contract.outcome import FINDINGS
from loops.expressions.compiler import Path
from loops.expressions.values import Lookup

# A variable that holds itself would make paths grow for ever. A shorter path only stands for more values.
_MAX_PATH_LENGTH = 8


def trace(plan: Plan) -> None:
    """Fill in the `flow` of every node."""
    if not all(node.action for node in plan.nodes.values()):
        return
    for node in plan.nodes.values():
        members = list(node.with_body())
        node.flow = Flow(
            inputs={name for member in members for name in _inputs(member)},
            asks_stores=any(each.store_read or each.question_inputs is not None for each in members),
            stores_written={slug for member in members if (slug := member.store_written)},
            reach=follow_value((node.name,), plan) if node.store_read else Reach(),
        )
    for graph in (plan.graph, *(node.body for node in plan.nodes.values())):
        _trace_graph(graph)
    for node in plan.nodes.values():
        node.flow.passes_share_reads = _passes_share_reads(node, plan)


def store_name(slug: str) -> str:
    """Return the name under which a Store counts among a node's inputs. No node can be called that."""
    return f"store {slug}"


def _expressions(node: GraphNode) -> list[Expression]:
    return [*node.expressions, *(condition for condition, _ in node.branches)]


def _inputs(node: GraphNode) -> set[str]:
    names = {name for expression in _expressions(node) for name in expression.names}
    # Appending to a variable reads it.
    names.update(f"vars.{name}" for name in node.own_variables)
    return names | set(map(store_name, node.stores))


def _trace_graph(graph: Graph) -> None:
    for position, node in enumerate(graph.nodes):
        flow = node.flow
        flow.position = position
        for earlier in graph.nodes[:position]:
            if earlier.name in node.ancestors or FINDINGS in flow.inputs or earlier.result_names & flow.inputs:
                flow.upstream |= {earlier.name, *earlier.flow.upstream}
        readers = [member for member in node.with_body() if member.store_read]
        read = {member.store_read for member in readers}
        uses = [use for reader in readers for use in reader.flow.reach.uses]
        is_checked = any(use.decides or isinstance(use.node.action, CallsOut) for use in uses)
        written_by = {
            outer.name
            for use in uses
            if use.node.store_written and not is_checked
            for outer in use.node.with_containers()
        }
        flow.settled_by = {
            other.name
            for other in graph.nodes[position:]
            if other is node or other.name in written_by or other.flow.stores_written & read
        }
    needed: set[str] = set()
    for node in reversed(graph.nodes):
        node.flow.upstream_of_later_writes = needed
        if node.flow.stores_written and not node.only_after_failure:
            needed = needed | node.flow.upstream


def _passes_share_reads(container: GraphNode, plan: Plan) -> bool:
    members = list(container.with_body())[1:]
    outside = set(plan.nodes.values()).difference(members) if members else ()
    shared = {name for node in outside for name in node.own_variables}
    return any(
        use.node in members and use.node.own_variables & shared for reader in members for use in reader.flow.reach.uses
    )


def follow_value(source: Path, plan: Plan) -> Reach:
    """Find where the value at this path goes."""
    # The paths whose values derive from it, by their first name.
    derived: dict[str | int, set[Path]] = defaultdict(set, {source[0]: {source}})
    uses: dict[Use, None] = {}
    has_grown = True
    # A variable can carry the value back to an earlier node, in the next pass.
    while has_grown:
        has_grown = False
        for node in plan.nodes.values():
            for expression, path in _derivations(node, derived, plan):
                if expression:
                    uses[Use(node, expression)] = None
                if path and path not in derived[path[0]]:
                    derived[path[0]].add(path)
                    has_grown = True
    return Reach(tuple(uses), frozenset().union(*derived.values()))


def _derivations(
    node: GraphNode, derived: dict[str | int, set[Path]], plan: Plan
) -> Iterator[tuple[Expression | None, Path | None]]:
    """Yield each of the node's expressions that reads a derived value, and the paths to which it passes that on."""
    for name in node.unnamed_inputs:
        # A merge keeps the fields of objects, but not the positions in arrays.
        fields = {path[2:] if path[2:3] and type(path[2]) is str else () for path in derived[name]}
        if any(derived[member.name] for member in plan.nodes[name].body.nodes):
            fields.add(("outputs",))
        yield from ((None, (node.name, "payload", *field)) for field in fields)
    has_derived_items = False
    for expression in _expressions(node):
        for lookup in expression.lookups:
            found = [path for path in derived[lookup.path[0]] if overlap(lookup.path, path)]
            if _reads_outputs(lookup, node, derived, plan) or (has_derived_items and lookup.path[0] == "item"):
                found.append(lookup.path)
            has_derived_items |= bool(found) and expression.kind == "source"
            for path in found:
                yield expression, None
                # A value that is handed on unchanged has the derived part at the same place within it.
                place = (*lookup.place, *(path[len(lookup.path) :] if lookup.is_plain else ()))
                if expression in node.expressions:
                    results = node.action.result_paths(node.name, expression, place)
                    yield from ((None, result[:_MAX_PATH_LENGTH]) for result in results)


def _reads_outputs(lookup: Lookup, node: GraphNode, derived: dict[str | int, set[Path]], plan: Plan) -> bool:
    """Tell whether it reads a derived value from a Loop's `outputs`.

    Filters name the body's nodes in text, as in `outputs | sum('line.amount')`. Text that names none takes them all,
    unless it only counts them.
    """
    loop = plan.nodes.get(str(lookup.path[0]))
    if not loop or loop in node.with_containers() or not overlap(lookup.path, (loop.name, "payload", "outputs")):
        return False
    body = [member.name for member in loop.body.nodes]
    named = [
        (name, "payload", *rest.split(".")[1:])
        for name in body
        for rest in re.findall(rf"\b{name}\b((?:\.[^\W\d]\w*)*)", lookup.text)
    ]
    if not named and re.search(r"outputs\b(?!\s*\|\s*length\b)|^(?!.*outputs)", lookup.text, re.DOTALL):
        named = [(name,) for name in body]
    return any(overlap(path, each) for path in named for each in derived[path[0]])
