"""Converts generic XML, which is neither an invoice nor a workbook, to JSON values."""

from collections.abc import Collection
from typing import Any

from common.values.limits import MAX_DEPTH
from ingest.readers.reading import Reading, UnreadableDocument

# Each level of elements can become an array and an object.
_MAX_LEVELS = MAX_DEPTH // 2 - 1


def read_generic_xml(root: Any, arrays: Collection[str]) -> Reading:
    """Convert a parsed document. `arrays` names the elements that are arrays even when there is only one."""
    return Reading("xml", {_local_name(root.tag): _value(root, frozenset(arrays), 1)})


def _value(element: Any, arrays: frozenset[str], level: int) -> Any:
    """Return an element's text, or an object if it has attributes or children."""
    if level > _MAX_LEVELS:
        raise UnreadableDocument(f"The XML is nested more than {_MAX_LEVELS} deep, in line {element.sourceline}.")
    members: dict[str, list[Any]] = {}
    for name, value in element.items():
        members.setdefault(f"@{_local_name(name)}", []).append(value)
    for child in element:
        members.setdefault(_local_name(child.tag), []).append(_value(child, arrays, level + 1))
    pieces = (piece.strip() for piece in [element.text, *(child.tail for child in element)] if piece)
    text = " ".join(filter(None, pieces))
    if not members:
        return text
    if text:
        members["#text"] = [text]
    return {name: values if len(values) > 1 or name in arrays else values[0] for name, values in members.items()}


def _local_name(name: str) -> str:
    return name.rpartition("}")[2]
