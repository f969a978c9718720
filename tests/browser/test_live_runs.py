"""The page of a run that is under way follows it, and gets in nobody's way."""

import pytest
from playwright.sync_api import expect

from loops.models import Run
from loops.runs.cancelling import cancel
from tests.browser.connection import logged_out, offline
from tests.loops.nodes.repeat.building import repeat, save
from tests.support.admin import run_url, uploaded
from tests.support.pipelines import define, node


@pytest.fixture
def run(page):
    """A run that waits in the second of 200 passes, with its page open at the table of all of them."""
    pause = node("pause", "delay", inside="each", seconds="{{ each.payload.index * 3600 }}")
    run = uploaded(define(repeat(times=200), save(), pause), {})
    page.goto(run_url(run) + "?node=each&view=all")
    return run


def advance(run, done):
    Run.objects.filter(pk=run.pk).update(progress={"node": "each", "done": done, "total": 200})


def press(page, target):
    target.hover()
    page.mouse.down()


def test_a_refresh_keeps_the_focus_the_scroll_position_and_a_click_that_has_begun(page, run):
    lines, line = page.locator("#panel .scrolls"), page.get_by_role("link", name="90", exact=True)
    line.focus()
    scrolled = lines.evaluate("box => box.scrollTop")
    advance(run, 2)
    expect(page.locator(".verdict")).to_contain_text("2 of 200")
    expect(line).to_be_focused()
    assert lines.evaluate("box => box.scrollTop") == scrolled > 0

    press(page, page.get_by_role("link", name="Cancel"))
    with page.expect_request_finished(lambda request: request.response().status == 200):
        # The refreshed page has Revert where Cancel was.
        cancel(run, None)
    page.mouse.up()
    expect(page).to_have_url(run_url(run, "do/cancel/"))


def test_a_refresh_keeps_an_element_without_an_id_when_whitespace_shifts(page):
    script = """async () => {
        const { morph } = await import("/static/lineloop/morph.js");
        const holding = (innerHTML) => Object.assign(document.createElement("div"), { innerHTML });
        const old = holding("<details open></details> <p>a</p>");
        morph(old, holding(" <details></details><p>b</p>"));
        return old.innerHTML;
    }"""
    assert page.evaluate(script) == ' <details open=""></details><p>b</p>'


@pytest.mark.parametrize("cut_off", [offline, logged_out])
def test_a_page_that_is_cut_off_says_so_and_then_goes_on(page, run, cut_off):
    with cut_off(page):
        page.get_by_role("link", name="One pass").click()
        advance(run, 7)
    expect(page.locator(".verdict")).to_contain_text("7 of 200")
    expect(page.locator("#item")).to_be_visible()
    expect(page.locator("#connection")).to_be_hidden()
