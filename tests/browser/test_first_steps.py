from django.conf import settings
from playwright.sync_api import expect

from tests.support.pipelines import stored

EXAMPLES = settings.BASE_DIR / "examples"


def test_an_admin_publishes_uploads_finds_the_bad_line_corrects_it_and_reverts(page):
    definition = (EXAMPLES / "invoices.yaml").read_text()
    page.goto("/admin/loops/pipeline/add/")
    page.get_by_label("Definition").fill(definition.replace("type: transform", "type: extract"))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".errorlist")).to_contain_text("cannot be inside a Loop")
    page.get_by_label("Definition").fill(definition)
    page.get_by_role("button", name="Save", exact=True).click()

    page.get_by_role("link", name="Upload").click()
    page.get_by_label("File").set_input_files(EXAMPLES / "invoice-bad-line.json")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".verdict")).to_have_text(
        "Line 3 of 4 failed: Expected 12.30, but the line says 13.20. Nothing was stored."
    )
    page.get_by_role("link", name="Line 3").click()
    expect(page.locator("pre").first).to_contain_text('"amount": 13.20')
    page.go_back()

    page.get_by_role("link", name="retry").click()
    payload = page.get_by_label("Payload of extract")
    payload.fill(payload.input_value().replace("13.20", "12.30"))
    page.get_by_role("button", name="Yes, retry").click()
    expect(page.locator(".verdict")).to_have_text("Completed. 4 entries were stored.", timeout=30_000)
    page.get_by_role("link", name="prices").click()
    expect(page.get_by_role("row", name="ENV-C5")).to_contain_text('"total": 12.30')
    page.go_back()

    page.get_by_role("link", name="revert").click()
    page.get_by_label("Why").fill("Wrong supplier")
    page.get_by_role("button", name="Yes, revert").click()
    expect(page.locator("#history")).to_contain_text("Wrong supplier")
    assert stored("prices") == []
