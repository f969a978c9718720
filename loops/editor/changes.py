"""Compares two definitions, setting by setting."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from common.values.alignment import changed_items
from common.values.codec import encode
from common.values.paths import MISSING
from loops.drawing.captions import edge_text

ADDED, CHANGED, REMOVED, RENAMED = "added", "changed", "removed", "renamed"


class Difference(NamedTuple):
    """One setting that differs."""

    setting: str
    # Written as JSON, so that the text "7" and the number 7 look different. Empty where the setting is absent.
    before: str
    after: str


class Change(NamedTuple):
    """A node, an edge or a group of options that was added, changed, removed or renamed."""

    kind: str
    subject: str
    differences: list[Difference]
    node: str | None = None


def differs(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return bool(changes(before, after))


def changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    """List the changes from `before` to `after`: options, then nodes, then edges, then their order."""
    found = []
    if settings := _differences(_options(before), _options(after)):
        found.append(Change(CHANGED, "Pipeline options", settings))
    old, new = ({node["name"]: node for node in side.get("nodes", ())} for side in (before, after))
    for name in new | old:
        if differences := _differences(*map(_node_settings, _aligned(old.get(name), new.get(name)))):
            kind = ADDED if name not in old else REMOVED if name not in new else CHANGED
            found.append(Change(kind, f"Node {name}", differences, name))
    old_edges, new_edges = ([_edge_label(edge) for edge in side.get("edges") or ()] for side in (before, after))
    found += [Change(ADDED, f"Edge {edge}", []) for edge in new_edges if edge not in old_edges]
    found += [Change(REMOVED, f"Edge {edge}", []) for edge in old_edges if edge not in new_edges]
    # Order matters: it decides which node runs first, and how payloads merge.
    for subject, first, second in (("Order of nodes", list(old), list(new)), ("Order of edges", old_edges, new_edges)):
        kept = ", ".join(x for x in first if x in second), ", ".join(x for x in second if x in first)
        if kept[0] != kept[1]:
            found.append(Change(CHANGED, subject, [Difference("order", *kept)]))
    return found


def _options(definition: dict[str, Any]) -> dict[str, str]:
    others = ("slug", "nodes", "edges")
    return {key: encode(value).decode() for key, value in definition.items() if key not in others and value}


def _aligned(before: Any, after: Any) -> tuple[Any, Any]:
    """Pad the lists within two values with MISSING, so that a removed or added item does not shift the later ones."""
    if isinstance(before, dict) and isinstance(after, dict):
        before, after = dict(before), dict(after)
        for key in before.keys() & after.keys():
            before[key], after[key] = _aligned(before[key], after[key])
        return before, after
    if not (before and after and isinstance(before, list) and isinstance(after, list)):
        return before, after
    old, new = list(before), list(after)
    added = removed = 0
    for old_at, new_at in changed_items(before, after):
        if old_at is None and new_at is not None:
            old.insert(new_at + removed, MISSING)
            added += 1
        elif new_at is None and old_at is not None:
            new.insert(old_at + added, MISSING)
            removed += 1
    return old, new


def _node_settings(node: dict[str, Any] | None) -> dict[str, str]:
    """Flatten a node into a mapping from each setting's path to its value as text."""
    if node is None:
        return {}
    settings = {"type": node["type"], **({"inside": node["parent"]} if node.get("parent") else {})}
    for key, value in (node.get("config") or {}).items():
        settings.update(_leaves(key, value))
    return settings


def _leaves(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if value is MISSING:
        return
    if value and isinstance(value, dict):
        # A payload keeps its keys' order, so the order counts as a setting.
        yield f"{path} (fields)", ", ".join(value)
        for key, member in value.items():
            yield from _leaves(f"{path}.{key}" if key.isidentifier() else f"{path}[{key!r}]", member)
    elif value and isinstance(value, list):
        for index, member in enumerate(value):
            yield from _leaves(f"{path}[{index}]", member)
    elif isinstance(value, str) and value.startswith("{{") and value.endswith("}}"):
        # No JSON starts with two braces, so an expression can be shown without quotes and escapes.
        yield path, value
    else:
        yield path, encode(value).decode()


def _edge_label(edge: dict[str, Any]) -> str:
    return f"{edge['from']} → {edge['to']} {edge_text(edge)}".strip()


def _differences(before: dict[str, str], after: dict[str, str]) -> list[Difference]:
    """List the settings that differ. The order of an object's fields is listed only if both sides have it."""
    rows = [Difference(key, before.get(key, ""), after.get(key, "")) for key in after | before]
    return [row for row in rows if row.before != row.after and (all(row) or not row.setting.endswith(" (fields)"))]
