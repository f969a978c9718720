"""Nothing that was typed or chosen is lost to an expired login or a lost connection."""

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from common.values.codec import encode
from loops.definitions.publishing import publish
from loops.models import Review, Run
from tests.browser.connection import log_in, logged_out, offline
from tests.support.admin import invoice, invoice_pipeline, reviewed_pipeline, run_url, uploaded
from tests.support.pipelines import work_off


def open_review(page):
    review = uploaded(reviewed_pipeline(), invoice(2, bad=(2,))).reviews.get()
    page.goto(f"/admin/loops/review/{review.pk}/change/")
    page.get_by_label("lineItems / 2 / amount").fill("12.31")


def test_a_review_is_approved_with_its_edits_after_a_login_in_another_tab(page, settings):
    # The server does not know the tests' fast hasher.
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    open_review(page)
    user = User.objects.get()
    # This ends the session.
    user.set_password("a long test password")
    user.save()
    page.get_by_text("View it here").click()
    page.get_by_role("button", name="Approve").click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Log in again").click()
    expect(page.locator("#original")).not_to_contain_text("Password")
    opened.value.get_by_label("Username").fill("root")
    opened.value.get_by_label("Password").fill("a long test password")
    opened.value.get_by_role("button", name="Log in").click()
    expect(opened.value.get_by_text("Close this tab")).to_be_visible()
    expect(page.locator(".messagelist")).to_contain_text("You approved")
    assert b"12.31" in encode(Review.objects.get().value)


def test_a_waiting_form_is_not_sent_in_the_name_of_another_user_and_can_be_taken_back(page):
    open_review(page)
    User.objects.create_superuser("other")
    log_in(page, "other")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Somebody else has logged in")).to_be_visible()
    page.get_by_role("button", name="Do not send yet").click()
    log_in(page)
    expect(page.locator("#connection")).to_be_hidden()
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".messagelist")).to_contain_text("You rejected")


@pytest.mark.parametrize("cut_off", [logged_out, offline])
def test_a_correction_goes_on(page, cut_off):
    run = uploaded(invoice_pipeline(), invoice(1, bad=(1,)))
    page.goto(run_url(run, "correct/"))
    page.get_by_label("lineItems / 1 / amount").fill("12.31")
    with cut_off(page):
        page.get_by_role("button", name="Retry with these values").click()
    expect(page.locator("#history")).to_contain_text("13.20 → 12.31")


def test_a_double_click_sends_a_form_once(page):
    page.goto("/admin/stores/store/add/")
    page.get_by_label("Slug").fill("twice")
    sent = page.get_by_label("Slug").evaluate("""async ({ form }) => {
        const { untilConnected } = await import("/static/lineloop/connection.js");
        let sent = 0;
        addEventListener("submit", (event) => ((sent += !event.defaultPrevented), event.preventDefault()));
        // Two clicks while the connection is checked, and one after it.
        for (const clicks of [2, 1]) {
            for (let click = 0; click < clicks; click++) form.requestSubmit();
            await untilConnected();
        }
        return sent;
    }""")
    assert sent == 1


@pytest.mark.parametrize("cut_off", [logged_out, offline])
def test_uploads_go_on_and_their_outcomes_are_there_after_back(page, cut_off):
    publish(invoice_pipeline())
    page.goto("/admin/ingest/document/add/")
    page.get_by_label("Files").set_input_files(
        [{"name": name, "mimeType": "", "buffer": encode(invoice())} for name in "ab"]
    )
    with cut_off(page):
        page.get_by_role("button", name="Upload").click()
    # The second file is the same as the first.
    expect(page.locator("output")).to_contain_text("1 not sent")
    assert Run.objects.count() == 1
    page.get_by_label("Dry run").check()
    page.get_by_role("button", name="Upload anyway").click()
    expect(page.locator("output")).to_have_text("1 queued, 1 dry run queued")
    page.get_by_role("link", name="View that run").click()
    expect(page.locator(".verdict")).to_be_visible()
    work_off()
    page.go_back()
    expect(page.locator("[data-outcome]")).to_contain_text(["4 entries were stored.", "It would store 4 entries"])
    expect(page.get_by_text("The same file was uploaded to")).to_have_count(1)
    assert Run.objects.count() == 2


def test_logging_out_and_in_works_after_a_login_in_another_tab(page):
    log_in(page)
    page.get_by_role("button", name="Log out").click()
    page.get_by_role("link", name="Log in again").click()
    page.get_by_label("Username").fill("root")
    page.get_by_label("Password").fill("wrong")
    page.context.add_cookies([{"name": "csrftoken", "value": "x" * 32, "domain": "127.0.0.1", "path": "/"}])
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_text("Please enter the correct username")).to_be_visible()


def test_a_typed_note_is_not_left_unasked_and_can_be_sent_at_once_after_staying(page):
    review = uploaded(reviewed_pipeline(), invoice(1)).reviews.get()
    page.goto(f"/admin/loops/review/{review.pk}/change/")
    page.get_by_label("Note").press("x")
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => document.querySelector('#logout-form button').click())")
    warning.value.dismiss()
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".messagelist")).to_contain_text("You rejected")
