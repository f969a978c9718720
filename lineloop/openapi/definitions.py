"""Builds the schema of a pipeline definition from the pydantic models that validate one, for every node type."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from loops.contract.registry import NODE_TYPES
from loops.definitions.shape import MAX_NODES, EdgeShape, NodeShape, Outline

# The prefix keeps names apart: the config of a `review` node is not the Review that the API lists.
_PREFIX = "Definition"
_SCHEMAS = "#/components/schemas/"


def add_definition(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Add the definition's schemas to the OpenAPI document. This is a postprocessing hook of drf-spectacular."""
    models: list[type[BaseModel]] = [Outline, NodeShape, EdgeShape, *NODE_TYPES.values()]
    references, schema = models_json_schema(
        [(model, "validation") for model in models], ref_template=f"{_SCHEMAS}{_PREFIX}{{model}}"
    )
    parts = schema["$defs"]
    outline, node = parts.pop("Outline"), parts.pop("NodeShape")
    nodes = [_node_schema(node, name, references[kind, "validation"]) for name, kind in sorted(NODE_TYPES.items())]
    outline["properties"]["nodes"] = {"type": "array", "items": {"oneOf": nodes}, "maxItems": MAX_NODES}
    outline["properties"]["edges"] = {
        "type": ["array", "null"],
        "items": references[EdgeShape, "validation"],
        "description": Outline.model_fields["edges"].description,
    }
    # The slug is in the URL.
    outline |= {"title": _PREFIX, "required": ["nodes"]}
    result["components"]["schemas"] |= {_PREFIX: outline} | {f"{_PREFIX}{name}": part for name, part in parts.items()}
    return result


def _node_schema(shape: dict[str, Any], type_name: str, config: dict[str, Any]) -> dict[str, Any]:
    own = {"type": {"const": type_name}, "config": {"anyOf": [config, {"type": "null"}]}}
    return shape | {"title": f"{type_name} node", "properties": shape["properties"] | own}
