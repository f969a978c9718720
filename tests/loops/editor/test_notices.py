"""What the editor says about an edit, in the words of its forms."""

import pytest

from loops.editor.wording import fault_message
from tests.support.admin import invoice_pipeline
from tests.support.pipelines import compute, define, link

BRANCHES = define(compute("a", 1), compute("b", 1), compute("c", 1), result="b", correctable=["b"]) | {
    "edges": [link("upload", "a"), link("a", "b") | {"if": "{{ a.success }}"}, link("a", "c") | {"when": "failure"}]
}
CONDITION = "the condition {{ a.success }}"


@pytest.mark.parametrize(
    ("action", "fields", "lost"),
    [
        ("when", {"edge": 1, "text": "always"}, CONDITION),
        ("remove", {"node": "b"}, f"{CONDITION}, b as the pipeline's result and b as a correctable node"),
        ("move", {"node": "c", "after": "upload"}, "a failure edge from a"),
    ],
)
def test_an_edit_names_what_else_it_has_removed(edit, action, fields, lost):
    assert edit(BRANCHES).post(action, **fields).notice.endswith(f"This also removed {lost}. Undo brings it back.")


def test_a_change_of_mode_and_the_deletion_of_a_container_name_what_goes_with_them(edit):
    editor = edit()
    notice = editor.post("enter", node="save", path="mode", operation="text", text="get").notice
    assert notice.startswith("This also removed the setting Value (")
    assert editor.post("remove", node="loop").notice.startswith("loop was deleted, with check, line, save.")


def test_an_edit_that_removes_nothing_else_has_no_notice(edit):
    editor = edit(BRANCHES)
    for action, fields in [
        ("when", {"edge": 2, "text": "always"}),
        ("rename", {"node": "a", "text": "first"}),
        ("add", {"type": "transform", "into": 1}),
        ("enter", {"path": "result", "operation": "text", "text": ""}),
        ("enter", {"node": "b", "path": "value", "operation": "text", "text": "2"}),
    ]:
        assert editor.post(action, **fields).notice == ""


def test_refusals_do_not_speak_yaml(edit):
    editor = edit()
    assert "Move both nodes into the same container" in editor.refusal("connect", node="extract", target="line")
    assert "would be followed after a failure" in editor.refusal("when", edge=2, text="failure")
    assert "with an edge with a condition" in editor.refusal("add", type="filter", parent="loop")
    assert "a failure edge from the Loop" in editor.refusal("add", type="email", parent="loop")


@pytest.mark.parametrize(
    ("detail", "message"),
    [
        ("config.rules[0].check is required.", "Rules / 1 / Check is required."),
        ("config: `mode: set` needs a `value`.", "Mode “set” needs a “Value”."),
        ("config: `batchSize` belongs to `source`.", "“Batch size” belongs to “Source”."),
        ("loop has no body nodes: give a node `parent: loop`.", "loop has no body nodes: drag one into it."),
    ],
)
def test_faults_name_settings_by_their_labels(detail, message):
    assert fault_message({"code": "invalid_config", "detail": detail}) == message


def test_the_settings_that_a_store_needs_are_marked_as_required(edit):
    editor = edit(invoice_pipeline())
    for mode, required in [("set", ["mode", "store", "key", "value"]), ("get", ["mode", "store", "key"])]:
        editor.enter("save", "mode", mode)
        assert [control.key for control in editor.screen.form.children if control.is_required] == required
