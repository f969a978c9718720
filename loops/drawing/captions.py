"""Short captions for nodes and edges."""

import re
from typing import Any

from django.template.defaultfilters import pluralize

from common.slugs import is_slug
from common.values.codec import as_text

_PATH = re.compile(r"\s*\{\{\s*(?:\w+\.)*?(\w+\.payload|\w+)\s*\}\}\s*")
_HOST = re.compile(r"https?://(?:[^/?#]*@)?([^/?#{]+)")
_OMITTED_KEYS = ("onError", "onUnproved", "overLimit", "backoff", "collect")
_COUNTED = {"rules": "rule,rules", "classes": "class,classes", "columns": "column,columns"}


def node_caption(node: dict[str, Any]) -> str:
    """Return the node's type and up to two distinctive settings. The type is left out if it is the name."""
    details = [detail for key, value in (node.get("config") or {}).items() if (detail := _detail(key, value))][:2]
    return " · ".join(details if details and node["name"] == node["type"] else [node["type"], *details])


def _detail(key: str, value: Any) -> str:
    """Summarize one setting in a word or two, or return ""."""
    if key in _COUNTED and isinstance(value, list | dict):
        return f"{len(value)} {pluralize(len(value), _COUNTED[key])}"
    if key in ("times", "seconds") and type(value) is int:
        return f"{value:,} {key.removesuffix('s')}{pluralize(value)}"
    if key == "batchSize" and type(value) is int:
        return f"by {value:,}"
    if key == "until":
        return key
    if not isinstance(value, str) or key in _OMITTED_KEYS:
        return ""
    if found := _PATH.fullmatch(value) if key == "source" else _HOST.match(value) if key == "url" else None:
        return found[1].removesuffix(".payload")
    return value if is_slug(value) else ""


def edge_text(edge: dict[str, Any]) -> str:
    """Say in a few words when an edge is followed. Return "" for a plain edge."""
    if edge.get("if") is not None:
        condition = " ".join(as_text(edge["if"]).split())
        return f"if {condition.removeprefix('{{').removesuffix('}}').strip()}"
    if edge.get("when") == "failure":
        return "on failure, recover" if edge.get("recover") else "on failure"
    return "" if edge.get("when") in (None, "success") else str(edge["when"])


def edge_caption(text: str, length: int) -> str:
    """Shorten an edge's text to `length`. The starts of paths are cut first, because their ends say more."""
    if len(text) > length:
        text = re.sub(r"\b\w+\.payload\.(?:item\.)?", "…", text)
    return text if len(text) <= length else f"{text[: length - 1]}…"
