from playwright.sync_api import expect
from pytest import approx

from loops.definitions.publishing import publish
from loops.editor import drafts
from loops.models import Pipeline, Run, Version
from stores.models import Store
from tests.browser.editing import box, drag, enter, from_palette, hold_back, node, open_invoices, settled, start_blank
from tests.support.admin import EXAMPLES
from tests.support.pipelines import compute, define, stored


def published(slug):
    return Pipeline.objects.get(slug=slug).current.definition()


def test_an_admin_builds_the_invoice_pipeline_by_dragging_publishes_it_and_corrects_a_bad_invoice(page, worker):
    start_blank(page, "invoices")
    panel, corner = page.get_by_label("Side panel"), {"target_position": {"x": 40, "y": 200}}
    page.get_by_label("File to try").set_input_files(EXAMPLES / "invoice-bad-line.json")
    from_palette(page, "extract", node(page, "upload"))
    from_palette(page, "loop", page.locator("#canvas"), **corner)
    expect(box(page, "loop")).to_have_attribute("data-status", "fault")
    drag(page, box(page, "extract").locator(".port"), node(page, "loop"))

    panel.get_by_label("Source").press_sequentially("{{ lineI")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_have_text("extract.payload.lineItemslist of 4")
    page.get_by_role("listbox").get_by_role("option").first.click()
    expect(panel.get_by_label("Source")).to_have_value("{{ extract.payload.lineItems }}")

    from_palette(page, "http", page.get_by_text("Drop nodes here"))
    expect(page.get_by_role("alert")).to_contain_text("A node of type http cannot be inside a Loop")
    expect(box(page, "http")).to_have_count(0)

    from_palette(page, "transform", page.get_by_text("Drop nodes here"))
    panel.get_by_label("Kind of Value", exact=True).select_option("Fields")
    fields = {
        "sku": "{{ loop.payload.item.sku | trim | upper }}",
        "total": "{{ (loop.payload.item.quantity * loop.payload.item.unitPrice) | round(2) }}",
    }
    for index, (name, expression) in enumerate(fields.items()):
        panel.get_by_role("button", name="Add to Value").click()
        panel.get_by_label("Field name").nth(index).fill(name)
        enter(panel.locator(".row textarea").nth(index), expression)
    expect(panel.locator("output")).to_have_text(['"PAP-A4"', "42.00"])

    # Dropped outside, then dragged in and connected.
    from_palette(page, "validation", page.locator("#canvas"), **corner)
    drag(page, box(page, "transform").locator(".port"), node(page, "validation"))
    expect(page.get_by_role("alert")).to_contain_text("crosses the loop boundary")
    drag(page, node(page, "validation"), node(page, "loop"))
    drag(page, box(page, "transform").locator(".port"), node(page, "validation"))
    panel.get_by_label("Node name").fill("check")
    panel.get_by_role("button", name="Add to Rules").click()
    enter(panel.get_by_label("Check", exact=True), "transform.payload.total == loop.payload.item.amount")
    enter(panel.get_by_label("Message"), "Expected {{ transform.payload.total }}")

    from_palette(page, "store", node(page, "check"))
    enter(panel.get_by_label("New Store"), "prices")
    enter(panel.get_by_label("Key", exact=True), "{{ transform.payload.sku }}")
    enter(panel.get_by_label("Value", exact=True), "{{ transform.payload }}")
    node(page, "transform").click()
    expect(panel.get_by_label("Node name")).to_have_value("transform")
    enter(panel.get_by_label("Node name"), "line")
    expect(node(page, "line")).to_be_visible()

    expect(page.locator("#verdict")).to_contain_text("Line 3 of 4 failed: Expected 12.30. It would store nothing.")
    expect(page.get_by_label("Pass number")).to_have_value("3")
    page.get_by_role("button", name="Previous pass").click()
    expect(panel.locator("#output")).to_contain_text('"total": 117.80')
    page.get_by_role("button", name="Next failure").click()
    expect(box(page, "check")).to_have_attribute("data-status", "failed")
    expect(box(page, "store")).to_have_attribute("data-status", "skipped")
    page.get_by_label("File to try").set_input_files(EXAMPLES / "invoice.json")
    page.get_by_text("4 entries would be stored").click()
    expect(page.get_by_role("row", name="ENV-C5")).to_contain_text('"total": 12.30')
    assert (Version.objects.count(), Run.objects.count(), Store.objects.count()) == (0, 0, 0)

    page.get_by_role("link", name="Publish").click()
    page.get_by_role("button", name="Publish version 1").click()
    expect(page.locator(".editor-state")).to_have_text("Version 1")

    page.get_by_role("link", name="Upload", exact=True).click()
    page.get_by_label("Files").set_input_files(EXAMPLES / "invoice-bad-line.json")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".verdict")).to_have_text("Line 3 of 4 failed: Expected 12.30. Nothing was stored.")
    page.get_by_role("link", name="Previous").click()
    expect(page.locator("#item")).to_contain_text("Toner, black")
    page.get_by_role("link", name="Next failure").click()
    expect(page.locator("#item")).to_contain_text("13.20")
    assert stored("prices") == []

    page.get_by_role("link", name="Correct and retry").click()
    page.get_by_label("lineItems / 3 / amount").fill("12.30")
    page.get_by_role("button", name="Retry with these values").click()
    expect(page.locator(".verdict")).to_have_text("Completed. 4 entries were stored.")
    page.get_by_role("link", name="prices", exact=True).click()
    expect(page.get_by_role("row", name="ENV-C5")).to_contain_text("12.30")
    assert [key for key, _ in stored("prices")] == ["PAP-A4", "TON-K2", "ENV-C5", "CAB-N6"]


def test_a_pipeline_is_built_and_published_by_keyboard_alone(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            settled(page)

    def tab_to(control, key="Tab"):
        for _ in range(80):
            if control.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press(key)
        raise AssertionError(f"{control} cannot be reached by keyboard")

    def add(kind):
        press("Escape", "/", *kind, "Enter")

    def write(label, words):
        tab_to(page.get_by_label(label, exact=True))
        page.keyboard.type(words)

    start_blank(page, "keys")
    add("loop")
    write("Source", "{{ upload.pay")
    press("Enter", "Enter")
    add("http")
    expect(page.get_by_role("alert")).to_contain_text("cannot be inside a Loop")
    press("Escape", "ArrowUp")
    add("transform")
    page.keyboard.type("line")
    write("Value", "{{ loop.payload.item }}")
    write("Move into", "loop")
    press("Tab", "Enter")
    add("variable")
    press("Escape", "Delete")
    expect(box(page, "variable")).to_have_count(0)
    press("Control+z")
    expect(box(page, "variable")).to_have_count(1)
    press("Control+Shift+z")

    add("transform")
    write("Value", "done")
    press("Escape")
    tab_to(node(page, "upload"), "Shift+Tab")
    press("Enter")
    write("Connect to", "transform")
    press("Tab", "Enter")
    tab_to(page.get_by_role("button", name="Edge from upload to transform"), "Shift+Tab")
    press("Enter", "ArrowDown")
    write("Condition", "upload.success")
    press("Enter")
    expect(page.locator(".graph-label")).to_have_text("if upload.success")

    tab_to(page.get_by_role("link", name="Publish"), "Shift+Tab")
    page.keyboard.press("Enter")
    page.wait_for_url("**/publish/")
    tab_to(page.get_by_role("button", name="Publish version 1"))
    page.keyboard.press("Enter")
    expect(page.locator(".editor-state")).to_have_text("Version 1")
    assert published("keys") == {
        "slug": "keys",
        "nodes": [
            {"name": "upload", "type": "upload"},
            {"name": "loop", "type": "loop", "config": {"source": "{{ upload.payload }}"}},
            {"name": "line", "type": "transform", "parent": "loop", "config": {"value": "{{ loop.payload.item }}"}},
            {"name": "transform", "type": "transform", "config": {"value": "done"}},
        ],
        "edges": [
            {"from": "upload", "to": "loop"},
            {"from": "loop", "to": "transform"},
            {"from": "upload", "to": "transform", "if": "{{ upload.success }}"},
        ],
    }


def test_a_node_is_dragged_out_of_its_loop_and_back_into_an_edge(page):
    pipeline = open_invoices(page)
    drag(page, node(page, "check"), page.locator("#canvas"), target_position={"x": 40, "y": 200})
    expect(box(page, "check")).to_have_attribute("data-status", "fault")
    expect(page.get_by_label("Side panel")).to_contain_text("line is inside loop and cannot be read from outside")
    expect(node(page, "check")).to_be_focused()
    # The edge that closed the gap is just above the last node.
    drag(page, node(page, "check"), node(page, "save"), target_position={"x": 97, "y": -12}, force=True)
    expect(box(page, "check")).to_have_attribute("data-status", "")
    edges = {(edge["from"], edge["to"]) for edge in drafts.draft_of(pipeline).definition["edges"]}
    assert edges == {("upload", "extract"), ("extract", "loop"), ("line", "check"), ("check", "save")}


def test_a_long_pipeline_scrolls_under_a_resting_drag_and_zooms_about_its_middle(page):
    pipeline = publish(define(*(compute(f"step{number}", number) for number in range(25)))).version.pipeline
    page.goto(f"/admin/loops/pipeline/{pipeline.pk}/editor/")
    canvas = page.locator("#canvas").bounding_box()
    node(page, "step0").hover()
    page.mouse.down()
    page.mouse.move(canvas["x"] + 100, canvas["y"] + canvas["height"] - 10)
    expect(node(page, "step24")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Escape")
    page.mouse.up()

    node(page, "step15").evaluate("node => node.scrollIntoView({ block: 'center' })")
    before = node(page, "step15").bounding_box()
    for _ in range(2):
        page.get_by_role("button", name="Zoom in").click()
    after = node(page, "step15").bounding_box()
    assert after["height"] > before["height"]
    assert after["y"] + after["height"] / 2 == approx(before["y"] + before["height"] / 2, abs=5)


def test_changes_typed_faster_than_the_server_answers_are_all_kept(page):
    pipeline = open_invoices(page)
    node(page, "save").click()
    settled(page)
    answer = hold_back(page)
    page.get_by_label("Node name").fill("keep")
    page.get_by_label("Key", exact=True).fill("007")
    page.get_by_label("Value", exact=True).fill("half a wo")
    answer()
    expect(node(page, "keep")).to_be_visible()
    page.keyboard.type("rd")
    page.get_by_role("link", name="Publish").click()
    expect(page.get_by_role("button", name="Publish version 2")).to_be_visible()
    saved = drafts.draft_of(pipeline).definition["nodes"][-1]
    assert (saved["name"], saved["config"]["key"], saved["config"]["value"]) == ("keep", "007", "half a word")


def test_a_form_that_is_about_to_change_takes_no_input_for_the_wrong_row_or_edge(page):
    def click_without_waiting(control):
        place = control.bounding_box()
        page.mouse.click(place["x"] + 10, place["y"] + 10)

    pipeline = open_invoices(page)
    before = pipeline.current.definition()
    node(page, "line").click()
    settled(page)
    answer = hold_back(page)
    page.get_by_role("button", name="Remove").first.click()
    click_without_waiting(page.locator(".row textarea").nth(1))
    page.keyboard.type("5")
    answer()
    page.get_by_role("button", name="Edge from line to check").click()
    settled(page)
    answer = hold_back(page)
    page.locator("#delete").dblclick()
    answer()
    del before["nodes"][3]["config"]["value"]["sku"], before["edges"][2]
    assert drafts.draft_of(pipeline).definition == before
