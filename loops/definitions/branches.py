"""Tells branches that run side by side from those that exclude each other."""

from collections.abc import Iterable

from loops.contract.graph import Graph, GraphNode


def run_side_by_side(first: GraphNode, second: GraphNode, graph: Graph) -> bool:
    """Whether one run may reach both nodes, with neither following the other."""
    if first.name in second.ancestors or second.name in first.ancestors:
        return False
    if first.only_after_failure != second.only_after_failure:
        return False
    return not any(_separates(fork, first, second) or _separates(fork, second, first) for fork in graph.nodes)


def _separates(fork: GraphNode, one: GraphNode, other: GraphNode) -> bool:
    """Whether the fork leads to `one` only by an `otherwise` or `failure` edge, and to `other` only if that is idle."""
    conditional = [target for _, target in fork.branches]
    alternatives: tuple[tuple[list[str], list[str], list[str]], ...] = (
        (fork.otherwise, conditional, [*fork.on_success, *fork.on_failure]),
        (fork.on_failure, [*fork.on_success, *conditional, *fork.otherwise], []),
    )
    return any(
        _leads(this, one)
        and not _leads([*that, *rest], one)
        and _leads(that, other)
        and not _leads([*this, *rest], other)
        for this, that, rest in alternatives
    )


def _leads(targets: Iterable[str], node: GraphNode) -> bool:
    return not {node.name, *node.ancestors}.isdisjoint(targets)
