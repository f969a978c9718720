"""What the user does to one control: typing, choosing, and adding, naming, moving or removing a row."""

import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from itertools import count
from typing import Any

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
from loops.expressions.syntax import has_expression
from loops.nodes.fields import Condition
from stores.refusals import Refusal
from stores.values.codec import BadJSON, parse, shorten

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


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
    control.put(ABSENT if is_setting and not text else _read(control, text))
    if is_setting and control.key == "mode":
        _drop_other_modes(control.parent)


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
        return text if control.is_free and has_expression(text) else _number(text)
    if control.is_free and (not control.text or has_expression(control.text)):
        return _as_meant(text)
    if control.expression and issubclass(control.expression, Condition) and not has_expression(text):
        return {"true": True, "false": False}.get(text.strip().lower(), f"{{{{ {text.strip()} }}}}")
    return text


def _as_meant(text: str) -> Any:
    """In a value that has no kind yet, 19.90 is a number and pasted JSON is fields or a list. 007 is text."""
    with suppress(Refusal):
        value = _json(text)
        if isinstance(value, list | dict) or (value is not None and spelled(value) == text):
            return value
    return text


def _json(text: str) -> Any:
    try:
        return parse(text.encode()).value
    except BadJSON as error:
        raise Refusal("invalid_config", str(error)) from None


def _number(text: str) -> Any:
    if not _NUMBER.fullmatch(text.strip()):
        detail = f"{shorten(text)!r} is no number. Write it like 1234.50, without separators or a unit."
        raise Refusal("invalid_config", detail)
    return _json(spelled(Decimal(text.strip())))


def _drop_other_modes(group: Control) -> None:
    others = {info.alias for info in group.member.model_fields.values() if not fits_mode(info, group.value)}
    group.put({key: value for key, value in group.value.items() if key not in others})


def choose_kind(control: Control, kind: str) -> None:
    """Keeps what it can of the value. Pasted JSON becomes fields or a list."""
    if not control.is_free or kind not in KINDS:
        raise Refusal("invalid_config", f"{control.label} cannot be of that kind.")
    if kind == control.kind:
        return
    text = "" if control.value in ([], {}) else spelled(control.value) if control.has_rows else control.text
    with suppress(Refusal):
        read = _number(text) if kind == NUMBER else _json(text)
        if kind != TEXT and Control(read).kind == kind:
            control.put(read)
            return
    first = [control.value] if text else []
    control.put({TEXT: text, NUMBER: 0, CHOICE: True, "null": None, FIELDS: {}, LIST: first}[kind])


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


ENTRIES: dict[str, Callable[[Control, str], None]] = {
    "text": enter_text,
    "other": enter_other,
    "kind": choose_kind,
    "add": add_row,
    "key": name_row,
    "remove": remove_row,
    "raise": raise_row,
}
