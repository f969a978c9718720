"""Tells parallel branches from branches that exclude each other."""

from collections.abc import Iterable

from loops.contract.graph import Graph, GraphNode


def may_run_in_parallel(first: GraphNode, second: GraphNode, graph: Graph) -> bool:
    """Return whether one run may reach both nodes, with neither upstream of the other."""
    if first.name in second.ancestors or second.name in first.ancestors:
        return False
    if first.only_after_failure != second.only_after_failure:
        return False
    return not any(_separates(fork, first, second) or _separates(fork, second, first) for fork in graph.nodes)


def _separates(fork: GraphNode, one: GraphNode, other: GraphNode) -> bool:
    """Return whether `fork` makes the two nodes exclude each other.

    It does if it leads to `one` only by an `otherwise` or `failure` edge, and to `other` only by edges that are not
    followed when that edge is.
    """
    conditional = [target for _, target in fork.branches]
    alternatives: tuple[tuple[list[str], list[str], list[str]], ...] = (
        (fork.otherwise, conditional, [*fork.on_success, *fork.on_failure]),
        (fork.on_failure, [*fork.on_success, *conditional, *fork.otherwise], []),
    )
    return any(
        _leads_to(fallback, one)
        and not _leads_to([*excluded, *rest], one)
        and _leads_to(excluded, other)
        and not _leads_to([*fallback, *rest], other)
        for fallback, excluded, rest in alternatives
    )


def _leads_to(targets: Iterable[str], node: GraphNode) -> bool:
    """Return whether one of the targets is the node, or is upstream of it."""
    return not {node.name, *node.ancestors}.isdisjoint(targets)
