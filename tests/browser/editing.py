"""Helpers that use the editor in a browser."""

from playwright.sync_api import expect

from loops.definitions.publishing import publish
from tests.support.admin import invoice_pipeline


def settled(page):
    expect(page.locator("#editor:not([aria-busy])")).to_be_visible()


def hold_back(page):
    """Delay the editor's next request until the returned function is called."""
    held = []
    page.route("**/editor/?*", lambda route: held.append(route), times=1)

    def answer():
        while not held:
            page.evaluate("new Promise(requestAnimationFrame)")
        held[0].continue_()
        settled(page)

    return answer


def box(page, name):
    return page.locator(f'.graph-box[data-node="{name}"]')


def node(page, name):
    return page.get_by_role("button", name=f"Node {name}", exact=True)


def drag(page, source, target, **where):
    settled(page)
    source.drag_to(target, steps=4, **where)
    settled(page)


def from_palette(page, kind, target, **where):
    drag(page, page.get_by_role("button", name=f"Add {kind}"), target, **where)


def enter(control, words):
    control.fill(words)
    control.blur()


def start_blank(page, slug):
    page.goto("/admin/loops/pipeline/add/")
    page.get_by_label("Slug").fill(slug)
    page.get_by_label("Slug").press("Enter")
    page.wait_for_url("**/editor/")


def open_invoices(page):
    pipeline = publish(invoice_pipeline()).version.pipeline
    page.goto(f"/admin/loops/pipeline/{pipeline.pk}/editor/")
    return pipeline
