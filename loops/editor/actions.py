"""Applies one request from the editor's page to the draft."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass

from common.exceptions import Refusal
from common.slugs import MAX_SLUG_LENGTH, is_slug
from common.values.codec import shorten
from loops.editor import drafts, edits, history
from loops.editor.control_edits import OPERATIONS, enter_text, find_control
from loops.editor.drafts import Definition
from loops.editor.forms import form_for
from loops.editor.losses import loss_notice
from loops.editor.renaming import rename_node
from loops.models import Draft

# The POST parameters of a request.
Params = Mapping[str, str]


@dataclass
class Reply:
    """What the page should show after a request: the selection, a notice and the focus."""

    node: str | None = None
    edge: int | None = None
    notice: str = ""
    is_refusal: bool = False
    # If the notice is a question, the action that the user may confirm.
    to_confirm: str = ""
    # The id of the element to focus.
    focus: str = ""
    # After a rename, the node's old name, so that the page can update the requests that it has queued.
    renamed_from: str = ""
    # The draft as this request left it. Reloading it could pick up another user's change without the page noticing.
    draft: Draft | None = None


def whole_number(text: str | None) -> int | None:
    """Parse a request parameter of up to nine digits. Return None for anything else."""
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else None


def act(draft: Draft, params: Params, reply: Reply, username: str) -> None:
    """Carry out the action that `params` names, and fill in `reply`. Raise a Refusal if it is not allowed."""
    action, is_confirmed = params.get("action", ""), "confirmed" in params
    if any("\0" in value for value in params.values()):
        raise Refusal("invalid_config", "A definition cannot contain the NUL character.")
    if action in ("undo", "redo"):
        (history.undo if action == "undo" else history.redo)(draft, username, is_confirmed)
    elif action == "discard":
        drafts.restore(draft, draft.pipeline.current, username, is_confirmed)
        reply.notice = "The changes were discarded. Undo brings them back."
    elif action in _EDIT_ACTIONS:
        definition = deepcopy(draft.definition)
        _EDIT_ACTIONS[action](definition, params, reply)
        edits.refuse_new_faults(draft.definition, definition)
        edits.drop_replaced_stores(draft.definition, definition)
        if action != "rename":
            losses = loss_notice(draft.definition, definition, _edited_key(params))
            if said := f"{reply.notice} {losses}".strip():
                reply.notice = f"{said} Undo brings it back."
        history.replace(draft, definition, username)
    else:
        raise Refusal("invalid_request", f"The editor has no action {shorten(action)!r}.")


def _edited_key(params: Params) -> str:
    """Return the key of the setting that the request changes on purpose. For an edge's kind, that is `when`."""
    is_about_edge = params["action"] in ("when", "remove") and not params.get("node")
    return "when" if is_about_edge else params.get("path", "").partition(".")[0]


def _spot(params: Params) -> edits.Spot:
    return edits.Spot(whole_number(params.get("into")), params.get("after") or None, params.get("parent") or None)


def _add(definition: Definition, params: Params, reply: Reply) -> None:
    reply.node, reply.edge = edits.add_node(definition, params.get("type", ""), _spot(params)), None
    reply.focus = "node-name"


def _move(definition: Definition, params: Params, reply: Reply) -> None:
    reply.node, reply.edge = params.get("node", ""), None
    edits.move_node(definition, reply.node, _spot(params))


def _connect(definition: Definition, params: Params, reply: Reply) -> None:
    edits.connect(definition, params.get("node", ""), params.get("target", ""))


def _remove(definition: Definition, params: Params, reply: Reply) -> None:
    if name := params.get("node"):
        body = edits.remove_node(definition, name)
        reply.notice = f"{name} was deleted, with {', '.join(body)}." if body else f"{name} was deleted."
    else:
        definition["edges"].remove(edits.find_edge(definition, whole_number(params.get("edge"))))
        reply.notice = "The edge was deleted."
    reply.node, reply.edge, reply.focus = None, None, "canvas"


def _rename(definition: Definition, params: Params, reply: Reply) -> None:
    old, new = params.get("node", ""), params.get("text", "").strip()
    rename_node(definition, old, new)
    reply.node, reply.renamed_from = new, old


def _set_edge_kind(definition: Definition, params: Params, reply: Reply) -> None:
    edits.set_kind(edits.find_edge(definition, whole_number(params.get("edge"))), params.get("text", ""))


def _edit_control(definition: Definition, params: Params, reply: Reply) -> None:
    """Apply an operation, such as entering text or adding a row, to one control of the side panel."""
    form = form_for(definition, params.get("node"), whole_number(params.get("edge")))
    control, operation, text = (
        find_control(form, params.get("path", "")),
        params.get("operation", ""),
        params.get("text", ""),
    )
    control.locale = definition.get("locale")
    if operation == "store":
        slug = text.strip()
        if not is_slug(slug):
            raise Refusal(
                "invalid_config", f"A Store's name must have 1 to {MAX_SLUG_LENGTH} letters, digits, - and _."
            )
        enter_text(control, slug)
        if slug not in control.options:
            definition["stores"] = [*(definition.get("stores") or ()), slug]
    elif operation in OPERATIONS:
        reply.notice = OPERATIONS[operation](control, text) or ""
    else:
        raise Refusal("invalid_request", f"A setting has no operation {shorten(operation)!r}.")
    if operation == "add":
        reply.focus = f"row-{control.path}.{len(control.children)}"


_EDIT_ACTIONS: dict[str, Callable[[Definition, Params, Reply], None]] = {
    "add": _add,
    "move": _move,
    "connect": _connect,
    "remove": _remove,
    "rename": _rename,
    "when": _set_edge_kind,
    "enter": _edit_control,
}
