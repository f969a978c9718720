"""What the user does to one control: typing, choosing, and adding, naming, moving or removing a row."""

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
    first_config,
    fits_mode,
    shape,
    spelled,
)
from loops.expressions.locales import Unreadable
from loops.expressions.syntax import has_expression
from loops.expressions.typed import may_be_number, read_cell


def find_control(form: Control, path: str) -> Control:
    for control in form.walk():
        if control.path == path and control.parent:
            return control
    raise Refusal("not_found", "That setting is no longer there.")


def enter_text(control: Control, text: str) -> None:
    text = _as_typed(text)
    if text == _as_typed(control.text) or control.has_rows or control.widget == GROUP:
        return
    assert control.parent
    is_setting = control.parent.widget == GROUP
    control.put(ABSENT if is_setting and _is_emptied(control, text) else _read(control, text))
    if is_setting and control.key == "mode":
        _drop_other_modes(control.parent)


def _is_emptied(control: Control, text: str) -> bool:
    return not (text.strip() if control.is_never_text or control.widget == NUMBER else text)


def enter_other(control: Control, text: str) -> None:
    """Beside a menu: what it does not offer."""
    if text.strip():
        enter_text(control, text.strip())


def _as_typed(text: str) -> str:
    """A browser has one kind of line ending."""
    return re.sub(r"\r\n?", "\n", text)


def _read(control: Control, text: str) -> Any:
    if control.widget == JSON:
        return _json(text)
    if control.widget == CHOICE:
        return next((option for option in control.options if spelled(option) == text), text)
    if control.widget == NUMBER:
        is_expression = (control.is_free or control.expression) and has_expression(text)
        return text if is_expression else _number(text, control.locale)
    if control.is_free and (not control.text or has_expression(control.text)):
        return _as_meant(text, control.locale)
    if control.is_never_text and not has_expression(text):
        return {"true": True, "false": False}.get(text.strip().lower(), f"{{{{ {text.strip()} }}}}")
    return text


def _as_meant(text: str, locale: str | None) -> Any:
    """In a value that has no kind yet, 19.90 is a number and pasted JSON is fields or a list. 007 is text."""
    try:
        value = _json(text)
    except Refusal:
        return text
    if isinstance(value, list | dict):
        return value
    if value is None or spelled(value) != text.strip():
        return text
    return value if isinstance(value, bool) else _number(text, locale)


def _json(text: str) -> Any:
    try:
        return parse(text.encode()).value
    except BadJSON as error:
        raise Refusal("invalid_config", str(error)) from None


def _number(text: str, locale: str | None) -> Any:
    if not text.strip():
        raise Refusal("invalid_config", "A number cannot be empty. Remove its row, or choose another kind.")
    try:
        return read_cell(text, "number", locale)
    except Unreadable as error:
        raise Refusal("invalid_config", f"{error}.") from None


def _drop_other_modes(group: Control) -> None:
    others = {info.alias for info in group.member.model_fields.values() if not fits_mode(info, group.value)}
    group.put({key: value for key, value in group.value.items() if key not in others})


def choose_kind(control: Control, kind: str) -> str | None:
    """Keeps what it can of the value, and says so if it cannot. Pasted JSON becomes fields or a list."""
    if not control.is_free or kind not in KINDS:
        raise Refusal("invalid_config", f"{control.label} cannot be of that kind.")
    if kind == control.kind:
        return None
    text = "" if control.value in ([], {}) else spelled(control.value) if control.has_rows else control.text
    if kind == NUMBER and may_be_number(text):
        text = spelled(_number(text, control.locale))
    with suppress(Refusal):
        if kind != TEXT and Control(read := _json(text)).kind == kind:
            control.put(read)
            return None
    first = [control.value] if text else []
    control.put({TEXT: text, NUMBER: 0, CHOICE: True, "null": None, FIELDS: {}, LIST: first}[kind])
    return f"{shorten(text)} is dropped. Undo brings it back." if text and kind not in (TEXT, LIST) else None


def add_row(control: Control, text: str = "") -> None:
    if not control.has_rows:
        raise Refusal("invalid_config", f"{control.label} has no rows.")
    row = shape(Control(ABSENT), control.member)
    blanks: dict[str, Any] = {NUMBER: 0, LIST: [], FIELDS: {}}
    value = first_config(row.member) if row.widget == GROUP else next(iter(row.options), blanks.get(row.widget, ""))
    rows = {child.key: child.value for child in control.children}
    if control.widget == LIST:
        control.put([*rows.values(), value])
    else:
        control.put(rows | {next(key for number in count(1) if (key := f"field{number}") not in rows): value})


def _holder(row: Control, *widgets: str) -> Control:
    if row.parent is None or row.parent.widget not in widgets:
        raise Refusal("invalid_config", f"{row.label} is no such row.")
    return row.parent


def name_row(row: Control, name: str) -> None:
    holder = _holder(row, FIELDS)
    if _as_typed(name) == _as_typed(row.key):
        return
    if name in holder.value:
        raise Refusal("invalid_config", f"There is a field {shorten(name)!r} already.")
    holder.put({name if key == row.key else key: value for key, value in holder.value.items()})


def remove_row(row: Control, text: str = "") -> None:
    holder = _holder(row, FIELDS, LIST)
    row.put(ABSENT)
    if not holder.value and not holder.is_free and not holder.is_required:
        holder.put(ABSENT)


def raise_row(row: Control, text: str = "") -> None:
    holder = _holder(row, FIELDS, LIST)
    rows = list(holder.children)
    at = rows.index(row)
    rows.insert(max(at - 1, 0), rows.pop(at))
    holder.put([each.value for each in rows] if holder.widget == LIST else {each.key: each.value for each in rows})


# Each may return a notice.
ENTRIES: dict[str, Callable[[Control, str], str | None]] = {
    "text": enter_text,
    "other": enter_other,
    "kind": choose_kind,
    "add": add_row,
    "key": name_row,
    "remove": remove_row,
    "raise": raise_row,
}
