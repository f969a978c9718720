"""One request of the editor's page, carried out on the draft."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass

from common.exceptions import Refusal
from common.slugs import MAX_SLUG_LENGTH, is_slug
from common.values.codec import shorten
from loops.editor import drafts, edits
from loops.editor.drafts import Definition
from loops.editor.entering import ENTRIES, enter_text, find_control
from loops.editor.forms import form_for
from loops.editor.renaming import rename_node
from loops.models import Draft

Asked = Mapping[str, str]


@dataclass
class Reply:
    """What the page should show next."""

    node: str | None = None
    edge: int | None = None
    notice: str = ""
    is_refusal: bool = False
    # The id of the element that takes the focus.
    focus: str = ""
    # The selected node's name until now, for the requests that the page has queued meanwhile.
    renamed_from: str = ""
    # As this request left it. Read again, it might hold a change by somebody else that the page would not notice.
    draft: Draft | None = None


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else None


def act(draft: Draft, asked: Asked, reply: Reply) -> None:
    action = asked.get("action", "")
    if any("\0" in value for value in asked.values()):
        raise Refusal("invalid_config", "A definition cannot hold the character NUL.")
    if action in ("undo", "redo"):
        (drafts.undo if action == "undo" else drafts.redo)(draft)
    elif action == "discard":
        drafts.restore(draft, draft.pipeline.current)
        reply.notice = "The changes are discarded. Undo brings them back."
    elif action in _EDITS:
        definition = deepcopy(draft.definition)
        _EDITS[action](definition, asked, reply)
        edits.refuse_new_faults(draft.definition, definition)
        edits.drop_abandoned_stores(draft.definition, definition)
        drafts.replace(draft, definition)
    else:
        raise Refusal("invalid_request", f"The editor has no action {shorten(action)!r}.")


def _spot(asked: Asked) -> edits.Spot:
    return edits.Spot(whole_number(asked.get("into")), asked.get("after") or None, asked.get("parent") or None)


def _add(definition: Definition, asked: Asked, reply: Reply) -> None:
    reply.node, reply.edge = edits.add_node(definition, asked.get("type", ""), _spot(asked)), None
    reply.focus = "node-name"


def _move(definition: Definition, asked: Asked, reply: Reply) -> None:
    reply.node, reply.edge = asked.get("node", ""), None
    edits.move_node(definition, reply.node, _spot(asked))


def _connect(definition: Definition, asked: Asked, reply: Reply) -> None:
    edits.connect(definition, asked.get("node", ""), asked.get("target", ""))


def _remove(definition: Definition, asked: Asked, reply: Reply) -> None:
    if name := asked.get("node"):
        edits.remove_node(definition, name)
    else:
        definition["edges"].remove(edits.find_edge(definition, whole_number(asked.get("edge"))))
    reply.node = reply.edge = None
    reply.notice, reply.focus = f"{name or 'The edge'} is deleted. Undo brings it back.", "canvas"


def _rename(definition: Definition, asked: Asked, reply: Reply) -> None:
    old, new = asked.get("node", ""), asked.get("text", "").strip()
    rename_node(definition, old, new)
    reply.node, reply.renamed_from = new, old


def _set_when(definition: Definition, asked: Asked, reply: Reply) -> None:
    edits.set_kind(edits.find_edge(definition, whole_number(asked.get("edge"))), asked.get("text", ""))


def _enter(definition: Definition, asked: Asked, reply: Reply) -> None:
    form = form_for(definition, asked.get("node"), whole_number(asked.get("edge")))
    control, entry, text = find_control(form, asked.get("path", "")), asked.get("entry", ""), asked.get("text", "")
    control.locale = definition.get("locale")
    if entry == "store":
        slug = text.strip()
        if not is_slug(slug):
            raise Refusal("invalid_config", f"A Store's name has 1 to {MAX_SLUG_LENGTH} letters, digits, - and _.")
        enter_text(control, slug)
        if slug not in control.options:
            definition["stores"] = [*(definition.get("stores") or ()), slug]
    elif entry in ENTRIES:
        reply.notice = ENTRIES[entry](control, text) or ""
    else:
        raise Refusal("invalid_request", f"A setting has no action {shorten(entry)!r}.")
    if entry == "add":
        reply.focus = f"row-{control.path}.{len(control.children)}"


_EDITS: dict[str, Callable[[Definition, Asked, Reply], None]] = {
    "add": _add,
    "move": _move,
    "connect": _connect,
    "remove": _remove,
    "rename": _rename,
    "when": _set_when,
    "enter": _enter,
}
