"""A config as a tree of form controls, derived from its pydantic fields.

A control changes only its own value, so whatever the user does not touch keeps its digits, type and place.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from common.values.codec import encode, pretty
from loops.contract.fields import Condition, Expression, Key, Source, Text, WholeNumber
from loops.contract.node_type import NodeType
from loops.contract.registry import NODE_TYPES
from loops.expressions.syntax import has_expression, spills_its_braces
from loops.expressions.typed import may_be_number

GROUP, LIST, FIELDS, CHOICE, TEXT, NUMBER, JSON = "group", "list", "fields", "choice", "text", "number", "json"
# What a value that may be anything can be.
KINDS = {TEXT: "Text", NUMBER: "Number", CHOICE: "Yes / no", "null": "Null", FIELDS: "Fields", LIST: "List"}
ABSENT: Any = object()

_MAX_ROWS, _MAX_NESTING = 200, 10
_WIDGETS = {str: TEXT, int: NUMBER, Decimal: NUMBER, bool: CHOICE, NoneType: "null", dict: FIELDS, list: LIST}


@dataclass(eq=False)
class Control:
    value: Any
    parent: "Control | None" = None
    # Its key or index in its parent's value.
    key: Any = None
    # Rows count by position, so that a path still holds after a row has been given another name.
    path: str = ""
    # As faults name it, such as config.rules[0].check.
    place: str = ""
    widget: str = TEXT
    label: str = ""
    help: str = ""
    is_required: bool = False
    default: Any = None
    # It may be any JSON, so the user chooses its kind.
    is_free: bool = False
    expression: type[Expression] | None = None
    hints: dict[str, Any] = field(default_factory=dict)
    options: list[Any] = field(default_factory=list)
    children: list["Control"] = field(default_factory=list)
    # Of rows: the type of each. Of a group: its model.
    member: Any = None
    # Of the root: takes the new value.
    save: Callable[[Any], None] | None = None
    # By which a typed number is read.
    locale: str | None = None
    # What the page shows beside it.
    faults: list[str] = field(default_factory=list)
    result: Any = None

    @property
    def text(self) -> str:
        if self.value is ABSENT or self.value is None:
            return ""
        return pretty(self.value) if self.widget == JSON else spelled(self.value)

    @property
    def choices(self) -> list[tuple[str, str]]:
        named = [(spelled(option), _option_label(option)) for option in self.options]
        if self.text not in ("", *dict(named)):
            named.append((self.text, self.text))
        if self.is_required:
            return named if self.text else [("", "Choose…"), *named]
        return [("", "Not set" if self.default is None else f"{_option_label(self.default)} (default)"), *named]

    @property
    def placeholder(self) -> str:
        if self.default not in (None, "", [], {}):
            return spelled(self.default)
        return "Type {{ for a value" if self.expression else ""

    @property
    def reads(self) -> list[str]:
        """Of an expression: which of the suggestions apply to it."""
        kind = self.expression
        return [*sorted(kind.extra_names), *(["pass"] if kind.reads_pass else []), "paths"] if kind else []

    @property
    def kind(self) -> str:
        return _WIDGETS.get(type(self.value), TEXT)

    @property
    def kinds(self) -> dict[str, str]:
        """An expression is written as text, but gives a value of any kind."""
        is_expression = self.expression and isinstance(self.value, str) and has_expression(self.value)
        return KINDS | {TEXT: "Expression"} if is_expression else KINDS

    @property
    def has_rows(self) -> bool:
        return self.widget in (LIST, FIELDS)

    @property
    def is_plain_row(self) -> bool:
        """A row that is only one box, with no name or kind to go above it."""
        is_listed = self.parent is not None and self.parent.widget == LIST
        return is_listed and not self.is_free and self.widget in (TEXT, NUMBER, CHOICE)

    @property
    def is_never_text(self) -> bool:
        return _is(self.expression, Condition | Source) and self.parent is not None and self.parent.widget == GROUP

    @property
    def caution(self) -> str:
        """About text that was likely meant as something else."""
        if not isinstance(self.value, str):
            return ""
        if self.is_never_text and spills_its_braces(self.value):
            return "This gives text, so the step will fail. Put all of it inside one pair of braces."
        if self.is_free and may_be_number(self.value):
            return "This is text. If you mean a number, choose Number above."
        return ""

    def walk(self) -> Iterator["Control"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def put(self, value: Any) -> None:
        """ABSENT removes it."""
        self.value = value
        if self.save:
            return self.save(value)
        assert self.parent
        holder = {} if self.parent.value in (ABSENT, None) else self.parent.value.copy()
        holder[self.key] = value
        if value is ABSENT:
            del holder[self.key]
        return self.parent.put(holder)

    def rewrite(self, change: Callable[[str], str]) -> None:
        if (rewritten := _each_text(self.value, change)) != self.value:
            self.put(rewritten)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [_each_text(member, change) for member in value]
    return change(value) if isinstance(value, str) else value


def spelled(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def _option_label(option: Any) -> str:
    return ("Yes" if option else "No") if isinstance(option, bool) else spelled(option)


def node_form(node: dict[str, Any]) -> Control:
    root = Control(node.get("config") or {}, place="config", save=lambda config: node.update(config=config))
    return shape(root, NODE_TYPES.get(node["type"], NodeType))


def first_config(model: type[BaseModel]) -> dict[str, Any]:
    """A required choice starts at its first option, so that the settings which depend on it show."""
    controls = shape(Control({}), model).children
    return {control.key: control.options[0] for control in controls if control.is_required and control.options}


def alternatives(annotation: Any) -> list[Any]:
    """The types that it allows, null aside."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for member in get_args(annotation) for each in alternatives(member) if each is not NoneType]
    return [annotation]


def shape(control: Control, annotation: Any) -> Control:
    """Gives the control the widget of its type. A value that does not fit one is shown as what it is."""
    allowed = alternatives(annotation)
    kind: Any = allowed[0] if len(allowed) == 1 else Any
    value = control.value
    origin, is_unset = get_origin(kind) or kind, value is ABSENT or value is None
    is_scalar = not isinstance(value, list | dict)
    control.expression = next((each for each in allowed if _is(each, Expression)), control.expression)
    if _is(kind, BaseModel) and (is_unset or isinstance(value, dict)):
        _add_settings(control, kind)
    elif origin in (list, dict) and (is_unset or isinstance(value, origin)):
        _add_rows(control, _WIDGETS[origin], (get_args(kind) or (Any,))[-1])
    elif is_scalar and (origin is Literal or kind is bool):
        control.widget, control.options = CHOICE, list(get_args(kind) or (True, False))
    elif is_scalar and (set(allowed) <= {int, Decimal} or _is(kind, WholeNumber)):
        control.widget = NUMBER
    elif not (is_scalar and (kind is str or _is(kind, Text | Condition | Key | Source))):
        _shape_by_value(control)
    return control


def _is(kind: Any, base: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)


def _shape_by_value(control: Control) -> None:
    control.is_free, control.widget = True, control.kind
    if control.has_rows:
        _add_rows(control, control.widget, Any)
    elif control.widget == CHOICE:
        control.options, control.is_required = [True, False], True


def _add_rows(control: Control, widget: str, member: Any) -> None:
    control.widget, control.member = widget, member
    rows = () if control.value in (ABSENT, None) else control.value
    if len(rows) > _MAX_ROWS or control.path.count(".") > _MAX_NESTING:
        control.widget = JSON
        return
    for position, key in enumerate(rows if widget == FIELDS else range(len(rows))):
        place = f"{control.place}.{key}" if widget == FIELDS else f"{control.place}[{key}]"
        row = Control(rows[key], control, key, f"{control.path}.{position}", place, is_required=True)
        row.label = f"{control.label} {key if widget == FIELDS else position + 1}"
        row.expression, row.hints = control.expression, control.hints
        control.children.append(shape(row, member))


def _add_settings(control: Control, model: type[BaseModel]) -> None:
    control.widget, control.member = GROUP, model
    given = {} if control.value in (ABSENT, None) else control.value
    for name, info in model.model_fields.items():
        key = info.alias or name
        if key not in given and (info.deprecated or not fits_mode(info, given) or _lacks_its_need(info, given)):
            continue
        child = Control(given.get(key, ABSENT), control, key, f"{control.path}.{key}".lstrip("."))
        child.place, child.help, child.hints = (
            f"{control.place}.{key}".lstrip("."),
            info.description or "",
            _hints(info),
        )
        child.label = info.title or re.sub("(?=[A-Z])", " ", key).capitalize().replace("Url", "URL")
        # A default that is validated is there to give a missing value its own fault.
        child.is_required = info.is_required() or bool(info.validate_default and info.default is None)
        child.default = info.default if type(info.default) in (str, int, bool, Decimal) else None
        control.children.append(shape(child, info.annotation))


def _hints(info: FieldInfo) -> dict[str, Any]:
    return dict(info.json_schema_extra) if isinstance(info.json_schema_extra, dict) else {}


def _lacks_its_need(info: FieldInfo, given: dict[str, Any]) -> bool:
    """A setting that only refines another is offered once that one is set."""
    return (needed := _hints(info).get("x-needs")) is not None and not given.get(needed)


def fits_mode(info: FieldInfo, given: dict[str, Any]) -> bool:
    return _hints(info).get("x-mode") in (None, given.get("mode"))
