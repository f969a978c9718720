"""What differs between two definitions, setting by setting."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from common.values.codec import encode
from loops.drawing.captions import edge_text

ADDED, CHANGED, REMOVED, RENAMED = "added", "changed", "removed", "renamed"


class Difference(NamedTuple):
    setting: str
    # As JSON, so that the text "7" and the number 7 look different. Empty where the setting is absent.
    before: str
    after: str


class Change(NamedTuple):
    kind: str
    subject: str
    differences: list[Difference]
    node: str | None = None


def differs(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return bool(changes(before, after))


def changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    found = []
    if settings := _differences(_options(before), _options(after)):
        found.append(Change(CHANGED, "Pipeline options", settings))
    old, new = ({node["name"]: _node(node) for node in side.get("nodes", ())} for side in (before, after))
    for name in new | old:
        if differences := _differences(old.get(name, {}), new.get(name, {})):
            kind = ADDED if name not in old else REMOVED if name not in new else CHANGED
            found.append(Change(kind, f"Node {name}", differences, name))
    were, are = ([_edge(edge) for edge in side.get("edges") or ()] for side in (before, after))
    found += [Change(ADDED, f"Edge {edge}", []) for edge in are if edge not in were]
    found += [Change(REMOVED, f"Edge {edge}", []) for edge in were if edge not in are]
    # Order settles which node runs first, and how payloads merge.
    for subject, first, second in (("Order of nodes", list(old), list(new)), ("Order of edges", were, are)):
        kept = ", ".join(x for x in first if x in second), ", ".join(x for x in second if x in first)
        if kept[0] != kept[1]:
            found.append(Change(CHANGED, subject, [Difference("order", *kept)]))
    return found


def _options(definition: dict[str, Any]) -> dict[str, str]:
    others = ("slug", "nodes", "edges")
    return {key: encode(value).decode() for key, value in definition.items() if key not in others and value}


def _node(node: dict[str, Any]) -> dict[str, str]:
    settings = {"type": node["type"], **({"inside": node["parent"]} if node.get("parent") else {})}
    for key, value in (node.get("config") or {}).items():
        settings.update(_leaves(key, value))
    return settings


def _leaves(place: str, value: Any) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict):
        # A payload keeps its keys' order, so that is a setting too.
        yield f"{place} (fields)", ", ".join(value)
        for key, member in value.items():
            yield from _leaves(f"{place}.{key}" if key.isidentifier() else f"{place}[{key!r}]", member)
    elif value and isinstance(value, list):
        for index, member in enumerate(value):
            yield from _leaves(f"{place}[{index}]", member)
    elif isinstance(value, str) and value.startswith("{{") and value.endswith("}}"):
        # No JSON starts like this, so an expression can go without its quotes and escapes.
        yield place, value
    else:
        yield place, encode(value).decode()


def _edge(edge: dict[str, Any]) -> str:
    return f"{edge['from']} → {edge['to']} {edge_text(edge)}".strip()


def _differences(before: dict[str, str], after: dict[str, str]) -> list[Difference]:
    rows = [Difference(key, before.get(key, ""), after.get(key, "")) for key in after | before]
    return [row for row in rows if row.before != row.after and (all(row) or not row.setting.endswith(" (fields)"))]
