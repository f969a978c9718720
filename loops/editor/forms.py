"""The side panel's form for what is selected: a node, an edge, or else the pipeline itself."""

from typing import Any

from loops.contract.fields import Condition
from loops.contract.report import Report
from loops.definitions.compiling import compile_definition
from loops.definitions.correctable import why_never_correctable
from loops.definitions.shape import Outline
from loops.editor.controls import ABSENT, CHOICE, TEXT, Control, node_form, shape
from loops.editor.drafts import Definition
from loops.editor.edits import find_edge, find_node, kind_of
from loops.models import Pipeline
from stores.models import Store

_PIPELINE_SETTINGS = {
    "name": "What people call it.",
    "locale": "Such as de_DE. It settles numbers and dates that can be read in two ways.",
    "commit": "`step` stores as each node completes; `run` stores everything at the end, or nothing.",
    "result": "The node whose payload is the run's result.",
    "correctable": "The nodes whose payload a retry may correct, besides uploads, extracts and reviews.",
    "stores": "These are created on publishing, if they are missing.",
}


def form_for(definition: Definition, node: str | None, edge: int | None) -> Control:
    if node:
        return _with_menus(node_form(find_node(definition, node)), definition)
    return _pipeline_form(definition) if edge is None else _edge_form(find_edge(definition, edge))


def _with_menus(form: Control, definition: Definition) -> Control:
    for control in form.walk():
        if control.widget != TEXT:
            continue
        if control.hints.get("x-store"):
            _offer(control, {*Store.objects.values_list("slug", flat=True), *(definition.get("stores") or ())})
        elif control.hints.get("x-pipeline"):
            _offer(control, Pipeline.objects.values_list("slug", flat=True))
        elif wanted := control.hints.get("x-node"):
            _offer(control, (node["name"] for node in definition["nodes"] if wanted in (True, node["type"])))
    return form


def _offer(control: Control, options: Any) -> None:
    control.widget, control.options = CHOICE, sorted(options)


def _pipeline_form(definition: Definition) -> Control:
    def save(changed: Definition) -> None:
        definition.clear()
        definition.update(changed)

    form = shape(Control(dict(definition), save=save), Outline)
    controls = {control.key: control for control in form.children}
    form.children = [controls[key] for key in _PIPELINE_SETTINGS]
    for control in form.children:
        control.help = _PIPELINE_SETTINGS[control.key]
    controls["commit"].default = "step"
    _offer(controls["result"], (node["name"] for node in definition["nodes"] if not node.get("parent")))
    if rows := controls["correctable"].children:
        plan = compile_definition(definition, Report())
        names = [name for name, node in plan.nodes.items() if not why_never_correctable(node, plan)]
        for row in rows:
            _offer(row, names)
    return form


def _edge_form(edge: dict[str, Any]) -> Control:
    # An emptied condition stays one, with a fault. As a plain edge it would fire every time.
    form = Control(dict(edge), widget="group", save=lambda changed: edge.update({"if": changed.get("if", "")}))
    if kind_of(edge) == "if":
        condition = Control(edge.get("if", ABSENT), form, "if", "if", f"The edge to {edge['to']}.if", label="Condition")
        form.children.append(shape(condition, Condition))
    return form
