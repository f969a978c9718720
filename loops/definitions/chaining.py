"""The edges of a definition that has no `edges` key: nodes with the same parent follow one another as written."""

from collections.abc import Iterable
from typing import Any

from loops.contract.node_type import NodeType
from loops.contract.registry import NODE_TYPES
from loops.definitions.shape import NodeShape


def implied_edges(nodes: Iterable[NodeShape]) -> list[dict[str, str]]:
    """Connect each node to the sibling written before it."""
    edges = []
    last_child_of: dict[str | None, str] = {}
    for node in nodes:
        kind = NODE_TYPES.get(node.type, NodeType)
        # No edge may lead to an upload or a catch, so each starts a chain of its own.
        if node.parent in last_child_of and not kind.starts_on:
            edges.append({"from": last_child_of[node.parent], "to": node.name})
        last_child_of[node.parent] = node.name
    return edges


def with_explicit_edges(definition: dict[str, Any]) -> dict[str, Any]:
    """Spell out the implied edges of a valid definition.

    Versions and drafts are saved in this form, so the code that exports, draws, compares or edits them needs no rule
    for a missing key.
    """
    if definition.get("edges") is not None:
        return definition
    return definition | {"edges": implied_edges(map(NodeShape.model_validate, definition["nodes"]))}
