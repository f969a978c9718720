"""The editor loses no work: not to a refusal, another admin, a lost connection or an expired login."""

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from loops.editor import drafts
from loops.editor.actions import Reply, act
from tests.browser.connection import logged_out, offline
from tests.browser.editing import enter, hold_back, node, open_invoices, settled


def open_node(page, name):
    pipeline = open_invoices(page)
    node(page, name).click()
    settled(page)
    return pipeline


def config(pipeline, name):
    return next(each["config"] for each in drafts.draft_of(pipeline).definition["nodes"] if each["name"] == name)


def anna_edits(pipeline, name, path, text="", operation="text"):
    anna = User.objects.get_or_create(username="anna")[0]
    with drafts.edit_draft(pipeline, drafts.draft_of(pipeline).revision, anna) as draft:
        change = {"action": "enter", "node": name, "path": path, "operation": operation, "text": text}
        act(draft, change, Reply(), "anna")


def click_slowly(page, control):
    """Press the mouse button, wait until the save that this causes is answered, and release it."""
    control.hover()
    with page.expect_event("requestfinished", lambda request: request.method == "POST"):
        page.mouse.down()
    page.evaluate("new Promise(requestAnimationFrame)")
    page.mouse.up()


def test_a_click_on_publish_stays_in_the_editor_if_the_last_edit_is_refused(page):
    pipeline = open_node(page, "save")
    alert, publish = page.get_by_role("alert"), page.get_by_role("link", name="Publish")
    page.get_by_label("Node name").fill("my store")
    click_slowly(page, publish)
    expect(alert).to_contain_text("You had entered: my store")

    anna_edits(pipeline, "save", "key", "hers")
    page.get_by_label("Key", exact=True).fill("mine")
    click_slowly(page, publish)
    expect(alert).to_contain_text("anna has changed this draft in the meantime")
    expect(alert).to_contain_text("You had entered: mine")
    expect(page.get_by_label("Key", exact=True)).to_have_value("hers")

    page.get_by_label("Key", exact=True).fill("ours")
    click_slowly(page, publish)
    expect(page.locator(".changes ins")).to_have_text('"ours"')


def test_what_is_queued_or_being_typed_in_a_conflict_is_quoted_and_changes_nothing(page):
    pipeline = open_node(page, "line")
    anna_edits(pipeline, "line", "value.0", operation="remove")
    hers = drafts.draft_of(pipeline).definition
    answer, rows = hold_back(page), page.locator(".row textarea")
    rows.nth(0).fill("first")
    page.get_by_label("Node name").fill("priced")
    rows.nth(1).fill("half a wo")
    answer()
    page.keyboard.type("rd")
    quotes = page.get_by_role("alert").get_by_role("textbox")
    assert [quote.input_value() for quote in quotes.all()] == ["first", "priced", "half a word"]
    node(page, "save").click()
    settled(page)
    expect(quotes).to_have_count(3)
    assert drafts.draft_of(pipeline).definition == hers


def test_a_click_that_began_before_a_conflict_was_shown_removes_no_other_row(page):
    pipeline = open_node(page, "line")
    anna_edits(pipeline, "line", "value.0", operation="remove")
    hers = config(pipeline, "line")
    page.locator(".row textarea").first.fill("mine")
    click_slowly(page, page.get_by_role("button", name="Remove").first)
    settled(page)
    assert config(pipeline, "line") == hers


def test_undo_asks_before_it_takes_back_the_change_of_another_admin(page):
    pipeline = open_node(page, "upload")
    anna_edits(pipeline, "save", "key", "hers")
    page.reload()
    page.keyboard.press("Control+z")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("The last change was made by anna")
    canvas = page.locator("#canvas").bounding_box()
    assert alert.bounding_box()["y"] >= canvas["y"] + canvas["height"]
    alert.get_by_role("button", name="Close").click()
    expect(page.locator("#notice")).to_be_hidden()
    assert config(pipeline, "save")["key"] == "hers"

    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Undo anyway").click()
    settled(page)
    assert drafts.draft_of(pipeline).definition == pipeline.current.definition()


@pytest.mark.parametrize("cut_off", [logged_out, offline])
def test_edits_wait_for_the_connection_or_the_login_and_are_then_saved(page, cut_off):
    pipeline = open_node(page, "save")
    with cut_off(page):
        enter(page.get_by_label("Key", exact=True), "first")
        enter(page.get_by_label("Value", exact=True), "second")
    settled(page)
    assert (config(pipeline, "save")["key"], config(pipeline, "save")["value"]) == ("first", "second")


def test_text_whose_save_broke_off_stays_quoted_until_it_is_saved(page):
    pipeline = open_node(page, "save")
    alert, key = page.get_by_role("alert"), page.get_by_label("Key", exact=True)
    page.route("**/editor/?*", lambda route: route.fulfill(body="half an ans"), times=1)
    enter(key, "mine")
    expect(alert).to_contain_text("may not be saved")
    enter(page.get_by_label("Value", exact=True), "other")
    settled(page)
    expect(alert).to_contain_text("You had entered: mine")
    enter(key, "mine")
    expect(alert).not_to_contain_text("You had entered")
    assert config(pipeline, "save")["key"] == "mine"


def test_a_save_whose_answer_was_lost_is_not_called_unsaved(page):
    pipeline = open_node(page, "save")
    page.route("**/editor/?*", lambda route: (route.fetch(), route.abort("internetdisconnected")), times=1)
    enter(page.get_by_label("Key", exact=True), "mine")
    expect(page.get_by_role("alert")).to_contain_text("an answer was lost")
    expect(page.get_by_role("alert")).not_to_contain_text("was not saved")
    assert config(pipeline, "save")["key"] == "mine"


def test_the_yaml_tab_warns_before_its_text_is_left_behind_but_not_when_it_is_saved(page):
    pipeline = open_invoices(page)
    page.get_by_role("link", name="YAML").click()
    page.get_by_label("Definition").press("Control+End")
    page.keyboard.insert_text("locale: de_DE")
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => document.querySelector('.pipeline-tabs a').click())")
    warning.value.dismiss()
    page.get_by_role("button", name="Save and publish").click()
    expect(page.get_by_role("button", name="Publish version 2")).to_be_visible()
    assert drafts.draft_of(pipeline).definition["locale"] == "de_DE"
