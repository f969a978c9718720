"""Finds the settings that an edit has dropped as a side effect, so that the user can be told."""

from collections import Counter
from collections.abc import Iterator

from django.utils.text import get_text_list

from common.values.codec import shorten
from loops.editor.controls import ABSENT, node_form, to_text
from loops.editor.drafts import Definition


def loss_notice(before: Definition, after: Definition, edited: str) -> str:
    """Return a sentence on what `before` has and `after` lacks, or "" if nothing was lost.

    `edited` is the key of the setting that the user changed on purpose, which is not mentioned.
    """
    remaining = {node["name"] for node in after["nodes"]}
    lost = Counter(_settings(before, remaining)) - Counter(_settings(after, remaining))
    names = [name for key, name in lost if key != edited]
    return f"This also removed {get_text_list(names, 'and')}." if names else ""


def _settings(definition: Definition, node_names: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the key and a description of each setting of these nodes, of the edges, and of options that name a node."""
    for node in definition["nodes"]:
        if node["name"] in node_names:
            for control in node_form(node).children:
                if control.value is not ABSENT:
                    yield control.key, f"the setting {control.label} ({shorten(to_text(control.value))})"
    for edge in definition["edges"]:
        if edge.get("if") not in (None, ""):
            yield "if", f"the condition {shorten(to_text(edge['if']))}"
        if edge.get("when") == "failure":
            yield "when", f"a failure edge from {edge['from']}"
    if result := definition.get("result"):
        yield "result", f"{result} as the pipeline's result"
    for name in definition.get("correctable") or ():
        yield "correctable", f"{name} as a correctable node"
