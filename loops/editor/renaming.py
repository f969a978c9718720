"""Gives a node another name, wherever it is named. Expressions are rewritten by their tokens."""

import re
from contextlib import suppress
from difflib import SequenceMatcher

from jinja2 import TemplateSyntaxError

from loops.editor.controls import node_form
from loops.editor.drafts import Definition
from loops.editor.edits import find_node
from loops.expressions.syntax import raw_tokens

_OPENS, _CLOSES = ("(", "[", "{"), (")", "]", "}")
# After these filters, a list no longer holds the rows that it held before.
_RESHAPING = ("map", "sum", "join", "length")
# Each one that a comparison follows costs a pass over the whole definition.
_MAX_RENAMES = 20


def rename_node(definition: Definition, old: str, new: str) -> None:
    container = find_node(definition, old).get("parent")
    for node in definition["nodes"]:
        for control in list(node_form(node).walk()):
            if control.expression and isinstance(control.value, str | list | dict) and not control.children:
                control.rewrite(lambda text: renamed(text, old, new, container))
            elif control.hints.get("x-node") and control.value == old:
                control.put(new)
    for part in [definition, *definition["nodes"], *definition["edges"]]:
        for key in ("result",) if part is definition else ("name", "parent", "from", "to"):
            if part.get(key) == old:
                part[key] = new
        if isinstance(part.get("if"), str):
            part["if"] = renamed(part["if"], old, new, container)
    if listed := definition.get("correctable"):
        definition["correctable"] = [new if name == old else name for name in listed]


def likely_renames(before: Definition, after: Definition) -> dict[str, str]:
    """Old names and new: where a node has gone, and one of its type stands in its place."""
    old, new = ({node["name"]: node["type"] for node in side.get("nodes", ())} for side in (before, after))
    were, are = list(old), list(new)
    pairs = [
        (was, now)
        for _, start, end, new_start, new_end in SequenceMatcher(None, were, are, autojunk=False).get_opcodes()
        for was, now in zip(were[start:end], are[new_start:new_end], strict=False)
        if was not in new and now not in old and old[was] == new[now]
    ]
    return dict(pairs[:_MAX_RENAMES])


def renamed(text: str, old: str, new: str, container: str | None = None) -> str:
    """Keys, filters, strings and plain text that are spelled like the node stay as they are."""
    # The lexer reads every line ending as a line feed.
    source = re.sub(r"\r\n?", "\n", text)
    words, starts, end = [], [], 0
    # An unfinished expression is rewritten as far as it can be read.
    with suppress(TemplateSyntaxError):
        for _, kind, value in raw_tokens(source):
            start = source.index(value, end)
            end = start + len(value)
            if kind != "whitespace":
                words.append("" if kind == "data" else value)
                starts.append(start)
    found = [at for at, word in enumerate(words) if word == old and _is_reference(words, at)]
    for at, word in enumerate(words):
        if word == container and words[at + 1 : at + 5] == [".", "payload", ".", "outputs"]:
            found += _keys_of_outputs(words, at + 5, old) if _is_reference(words, at) else []
    for at in sorted(set(found), reverse=True):
        start = source.index(old, starts[at])
        source = source[:start] + new + source[start + len(old) :]
    return source if found else text


def _is_reference(words: list[str], at: int) -> bool:
    is_test = words[at - 1] == "is" or words[at - 2 : at] == ["is", "not"]
    return words[at - 1] not in (".", "|") and not is_test and words[at + 1 : at + 2] != ["="]


def _keys_of_outputs(words: list[str], start: int, old: str) -> list[int]:
    """A Loop's outputs hold its body's payloads by name: `outputs[0].line`, `outputs | map(attribute='line.total')`."""
    found, depth, is_last = [], 0, False
    quoted = re.compile(rf"""(['"]){re.escape(old)}(\..*)?\1""")
    for at in range(start, len(words)):
        word, previous = words[at], words[at - 1]
        is_key = (previous == "." and word == old) or (previous in ("(", "[", "=") and quoted.fullmatch(word))
        if is_key and depth == (previous != "."):
            found.append(at)
        if word == ")" and depth == 0:
            continue
        if word in _OPENS or word in _CLOSES:
            depth += 1 if word in _OPENS else -1
        elif depth == 0 and previous == "|":
            is_last = word in _RESHAPING
        elif depth == 0 and not word.isdigit() and (is_last or word not in (".", "|")):
            break
        if depth < 0 or (previous == "[" and word[:1] in ("'", '"')):
            break
    return found
