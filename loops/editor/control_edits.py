"""Operations on one control: entering text, choosing a kind, and adding, renaming, moving or removing a row."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

from common.exceptions import Refusal
from common.values.codec import BadJSON, parse, shorten
from loops.editor.controls import (
    ABSENT,
    CHOICE,
    FIELDS,
    GROUP,
    JSON,
    KINDS,
    LIST,
    NUMBER,
    TEXT,
    Control,
    build_control,
    fits_mode,
    initial_config,
    to_text,
)
from loops.expressions.locales import Unreadable
from loops.expressions.syntax import has_expression
from loops.expressions.typed import may_be_number, read_cell


def find_control(form: Control, path: str) -> Control:
    for control in form.walk():
        if control.path == path and control.parent:
            return control
    raise Refusal("not_found", "That setting no longer exists.")


def enter_text(control: Control, text: str) -> None:
    """Set the control's value from the text that the user entered. Emptying a setting removes it."""
    text = _normalize_newlines(text)
    if text == _normalize_newlines(control.text) or control.has_rows or control.widget == GROUP:
        return
    assert control.parent
    is_setting = control.parent.widget == GROUP
    control.put(ABSENT if is_setting and _is_emptied(control, text) else _parse(control, text))
    if is_setting and control.key == "mode":
        _drop_other_modes(control.parent)


def _is_emptied(control: Control, text: str) -> bool:
    return not (text.strip() if control.needs_expression or control.widget == NUMBER else text)


def enter_unlisted(control: Control, text: str) -> None:
    """Set a value that the control's menu does not offer, from the input beside the menu."""
    if text.strip():
        enter_text(control, text.strip())


def _normalize_newlines(text: str) -> str:
    """Convert line endings to LF. Browsers change them, and that must not count as an edit."""
    return re.sub(r"\r\n?", "\n", text)


def _parse(control: Control, text: str) -> Any:
    """Convert entered text to the kind of value that the control holds."""
    if control.widget == JSON:
        return _parse_json(text)
    if control.widget == CHOICE:
        return next((option for option in control.options if to_text(option) == text), text)
    if control.widget == NUMBER:
        is_expression = (control.is_untyped or control.expression) and has_expression(text)
        return text if is_expression else _parse_number(text, control.locale)
    if control.is_untyped and (not control.text or has_expression(control.text)):
        return _infer_value(text, control.locale)
    if control.needs_expression and not has_expression(text):
        return {"true": True, "false": False}.get(text.strip().lower(), f"{{{{ {text.strip()} }}}}")
    return text


def _infer_value(text: str, locale: str | None) -> Any:
    """Guess the kind of an untyped value: 19.90 is a number, 007 is text, and pasted JSON is parsed."""
    try:
        value = _parse_json(text)
    except Refusal:
        return text
    if isinstance(value, list | dict):
        return value
    if value is None or to_text(value) != text.strip():
        return text
    return value if isinstance(value, bool) else _parse_number(text, locale)


def _parse_json(text: str) -> Any:
    try:
        return parse(text.encode()).value
    except BadJSON as error:
        raise Refusal("invalid_config", str(error)) from None


def _parse_number(text: str, locale: str | None) -> Any:
    if not text.strip():
        raise Refusal("invalid_config", "A number cannot be empty. Remove its row, or choose another kind.")
    try:
        return read_cell(text, "number", locale)
    except Unreadable as error:
        raise Refusal("invalid_config", f"{error}.") from None


def _drop_other_modes(group: Control) -> None:
    """Remove the settings that do not apply in the newly chosen mode."""
    others = {info.alias for info in group.inner_type.model_fields.values() if not fits_mode(info, group.value)}
    group.put({key: value for key, value in group.value.items() if key not in others})


def choose_kind(control: Control, kind: str) -> str | None:
    """Convert an untyped value to another kind. Return a notice if the old value could not be kept.

    Text that is valid JSON of the new kind is parsed.
    """
    if not control.is_untyped or kind not in KINDS:
        raise Refusal("invalid_config", f"{control.label} cannot have that kind of value.")
    if kind == control.kind:
        return None
    text = "" if control.value in ([], {}) else to_text(control.value) if control.has_rows else control.text
    if kind == NUMBER and may_be_number(text):
        text = to_text(_parse_number(text, control.locale))
    with suppress(Refusal):
        if kind != TEXT and Control(read := _parse_json(text)).kind == kind:
            control.put(read)
            return None
    first = [control.value] if text else []
    control.put({TEXT: text, NUMBER: 0, CHOICE: True, "null": None, FIELDS: {}, LIST: first}[kind])
    return f"{shorten(text)} was dropped." if text and kind not in (TEXT, LIST) else None


def add_row(control: Control, text: str = "") -> None:
    if not control.has_rows:
        raise Refusal("invalid_config", f"{control.label} has no rows.")
    row = build_control(Control(ABSENT), control.inner_type)
    blanks: dict[str, Any] = {NUMBER: 0, LIST: [], FIELDS: {}}
    value = (
        initial_config(row.inner_type) if row.widget == GROUP else next(iter(row.options), blanks.get(row.widget, ""))
    )
    rows = {child.key: child.value for child in control.children}
    if control.widget == LIST:
        control.put([*rows.values(), value])
    else:
        control.put(rows | {next(key for number in count(1) if (key := f"field{number}") not in rows): value})


def _parent_of(row: Control, *widgets: str) -> Control:
    """Return the row's parent. Raise a Refusal unless the parent has one of these widgets."""
    if row.parent is None or row.parent.widget not in widgets:
        raise Refusal("invalid_config", f"{row.label} is not a row that allows this.")
    return row.parent


def rename_field(row: Control, name: str) -> None:
    parent = _parent_of(row, FIELDS)
    if _normalize_newlines(name) == _normalize_newlines(row.key):
        return
    if name in parent.value:
        raise Refusal("invalid_config", f"The field {shorten(name)!r} already exists.")
    parent.put({name if key == row.key else key: value for key, value in parent.value.items()})


def remove_row(row: Control, text: str = "") -> None:
    parent = _parent_of(row, FIELDS, LIST)
    row.put(ABSENT)
    if not parent.value and not parent.is_untyped and not parent.is_required:
        parent.put(ABSENT)


def move_row_up(row: Control, text: str = "") -> None:
    parent = _parent_of(row, FIELDS, LIST)
    rows = list(parent.children)
    at = rows.index(row)
    rows.insert(max(at - 1, 0), rows.pop(at))
    parent.put([each.value for each in rows] if parent.widget == LIST else {each.key: each.value for each in rows})


# By the request's `operation`. Each function may return a sentence on what it has dropped.
OPERATIONS: dict[str, Callable[[Control, str], str | None]] = {
    "text": enter_text,
    "other": enter_unlisted,
    "kind": choose_kind,
    "add": add_row,
    "key": rename_field,
    "remove": remove_row,
    "up": move_row_up,
}
