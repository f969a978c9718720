"""The node types by name. Each app registers its own when it is ready."""

from django.core.exceptions import ImproperlyConfigured

from loops.contract.node_type import NodeType

NODE_TYPES: dict[str, type[NodeType]] = {}


def register(*types: type[NodeType]) -> None:
    """Make these node types known to this process."""
    for kind in types:
        if (other := NODE_TYPES.setdefault(kind.type_name, kind)) is not kind:
            raise ImproperlyConfigured(
                f"There is a node type {kind.type_name} already: {other.__name__} and {kind.__name__} both have that"
                " name. Give yours another one."
            )
