"""Rewords the faults of a definition, which name YAML keys, in the terms of the editor's forms."""

import re

from common.exceptions import Fault
from loops.editor.controls import setting_label

# Advice that means something else than setting a field, by the pattern of its original.
_PHRASES = {
    r"has no body nodes: .*": "has no body nodes: drag one into it.",
    r"Give both ends the same `parent`": "Move both nodes into the same container",
    r"has `when: \w+`, but": "would be followed after a failure, but",
    r"an edge from the Loop with `when: failure`": "a failure edge from the Loop",
    r"`if` edge(s?)": r"edge\1 with a condition",
    r"neither exists nor is listed under `stores`": "does not exist. Choose another, or name it as a new Store",
    r"^The edge to (\w+)\.if\b": r"The condition of the edge to \1",
}
# The path with which a fault's message starts, such as config.rules[0].check.
_LOCATION = re.compile(r"^config\.([^\s:]+)")
_PATH_PART = re.compile(r"\.?(\w+)|\[(\d+)\]")
# A key in backticks, with or without a value. `default` is a filter.
_SETTING = re.compile(r"`(?!default`)([a-z][a-zA-Z]*)(?:: (\w+))?`")


def fault_message(fault: Fault) -> str:
    """Return a fault's whole message, with settings named by their labels and rows counted from 1."""
    return reword(_LOCATION.sub(_place, fault["detail"].removeprefix("config: ")))


def reword(message: str) -> str:
    """Replace the YAML in a message, or in a part of one."""
    for pattern, replacement in _PHRASES.items():
        message = re.sub(pattern, replacement, message)
    return _SETTING.sub(_setting, message)


def _place(location: re.Match[str]) -> str:
    parts = _PATH_PART.findall(location[1])
    return " / ".join(setting_label(key) if key else str(int(index) + 1) for key, index in parts)


def _setting(mention: re.Match[str]) -> str:
    key, value = mention.groups()
    return f"{setting_label(key)} “{value}”" if value else f"“{setting_label(key)}”"
