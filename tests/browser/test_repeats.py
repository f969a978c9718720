from playwright.sync_api import expect

from common.values.codec import encode
from tests.browser.editing import box, drag, enter, from_palette, node, open_invoices
from tests.loops.nodes.repeat.building import call, repeat
from tests.support.admin import invoice, run_url
from tests.support.pipelines import define, submit
from tests.support.receivers import Reply


def test_a_loop_is_dragged_into_a_repeat_tried_and_published_and_a_bad_line_is_found_in_its_batch(page, worker):
    open_invoices(page)
    panel, corner = page.get_by_label("Side panel"), {"target_position": {"x": 30, "y": 30}}
    from_palette(page, "repeat", node(page, "extract"))
    expect(box(page, "repeat")).to_have_attribute("data-status", "fault")
    enter(panel.get_by_label("Source"), "{{ extract.payload.lineItems }}")
    enter(panel.get_by_label("Batch size"), "10")
    from_palette(page, "review", page.get_by_text("Drop nodes here"))
    expect(page.get_by_role("alert")).to_contain_text("review cannot be inside a Repeat")
    drag(page, node(page, "loop"), page.get_by_text("Drop nodes here"))
    enter(panel.get_by_label("Source"), "{{ repeat.payload.item }}")
    expect(box(page, "repeat")).to_have_attribute("data-status", "")
    drag(page, node(page, "loop"), page.locator("#canvas"), **corner)
    expect(page.get_by_text("Drop nodes here")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Drop nodes here")).to_have_count(0)

    file = {"name": "march.json", "mimeType": "application/json", "buffer": encode(invoice(25, bad=(13,)))}
    page.get_by_label("File to try").set_input_files(file)
    expect(page.locator("#verdict")).to_contain_text("Line 3 in pass 2 of 3 failed: Expected 12.30")
    expect(page.locator("#verdict")).to_contain_text("It would store 10 entries.")
    node(page, "line").click()
    expect(panel.locator("#output")).to_contain_text("SKU-13")
    page.get_by_label("Passes of repeat").get_by_role("button", name="Previous pass").click()
    expect(panel.locator("#output")).to_contain_text('"SKU-3"')
    page.get_by_label("Passes of loop").get_by_role("button", name="To the end").click()
    expect(panel.locator("#output")).to_contain_text("SKU-10")

    page.get_by_role("link", name="Publish").click()
    page.get_by_role("button", name="Publish version 2").click()
    page.get_by_role("link", name="Upload", exact=True).click()
    page.get_by_label("Files").set_input_files(file)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".verdict")).to_contain_text("Line 3 in pass 2 of 3 failed")
    item = page.locator("#item")
    expect(item.locator("td.error")).to_have_text("13.20")
    page.get_by_label("Passes of repeat").get_by_role("link", name="Previous").click()
    expect(item.get_by_role("cell", name="sku-1", exact=True)).to_be_visible()
    page.get_by_label("Passes of loop").get_by_role("spinbutton").fill("7")
    page.get_by_label("Passes of loop").get_by_role("button", name="Go").click()
    expect(item).to_contain_text("sku-7")
    page.get_by_label("Passes of repeat").get_by_role("link", name="repeat").click()
    page.get_by_role("link", name="Open its 10 lines").click()
    expect(page.get_by_label("Passes of loop")).to_be_visible()


def test_the_page_of_a_run_follows_its_repeat(page, receiver, worker):
    receiver.replies = [Reply(), Reply(), receiver.hold]
    run = submit(define(repeat(times=3), call(receiver)), {})
    page.goto(run_url(run))
    expect(page.locator(".verdict")).to_contain_text("2 of 3 passes of each are done")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "2")
    expect(box(page, "each")).to_have_attribute("data-status", "running")
    page.get_by_role("spinbutton").fill("2")
    receiver.released.set()
    expect(page.locator(".verdict")).to_have_text("Completed. Nothing was stored.")
    expect(box(page, "call")).to_have_attribute("data-status", "completed")
    expect(page.get_by_role("spinbutton")).to_have_value("2")
