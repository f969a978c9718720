from playwright.sync_api import expect

from stores.values.codec import encode
from tests.support.admin import invoice, reviewed_pipeline, run_url, uploaded
from tests.support.pipelines import values


def test_reviews_go_from_the_queue_to_approval_and_rejection(page):
    first, _ = (
        uploaded(reviewed_pipeline(), invoice(3, bad=(2,)), name=name) for name in ("first.json", "second.json")
    )
    watching = page.context.new_page()
    watching.goto(run_url(first))
    expect(watching.locator(".verdict")).to_contain_text("Waiting for a review")

    page.reload()
    page.get_by_role("link", name="2 Reviews to do").click()
    page.get_by_role("link", name="first.json").click()
    expect(page.locator("#findings")).to_contain_text("Line 2: The amount is not quantity times price")
    page.get_by_text("View it here").click()
    expect(page.locator("#original")).to_contain_text('"amount": 13.20')
    page.get_by_label("lineItems / 2 / amount").fill("12,30")
    page.get_by_role("button", name="Approve").click()

    expect(page.locator(".messagelist")).to_have_text("You approved first.json with your changes. 1 more waits.")
    expect(page.get_by_role("heading", name="Review of second.json")).to_be_visible()
    page.get_by_label("Note").fill("Not ours")
    page.get_by_label("Note").press("Enter")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".messagelist")).to_have_text("You rejected second.json. The queue is empty.")

    expect(watching.locator(".verdict")).to_have_text("Completed with 1 warning. 3 entries were stored.")
    assert encode(values()) == b"[12.30,12.30,12.30]"
