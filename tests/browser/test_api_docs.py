from playwright.sync_api import expect

from tests.support.api import Api


def test_the_page_loads_nothing_from_elsewhere_and_its_requests_work(browser, server, database):
    api = Api.in_role("admin", server.url)
    with browser.new_context(base_url=api.url) as context:
        elsewhere = []
        context.route(lambda url: not url.startswith(api.url), lambda route: (elsewhere.append(route), route.abort()))
        page = context.new_page()
        page.goto("/api/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill(api.key)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close").last.click()

        page.get_by_text("Publish a definition, as JSON or YAML").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_placeholder("slug").fill("invoices")
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
    assert (elsewhere, api.get("pipelines/invoices")["version"]) == ([], 1)
