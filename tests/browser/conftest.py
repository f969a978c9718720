import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(chromium_path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def page(browser, processes, settings):
    """A page of a real server, logged in as a superuser. Any error in the browser's console fails the test."""
    _, api = processes.serve(LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    User.objects.create_superuser("root", password="a long test password")
    errors = []
    with browser.new_context(base_url=api.url, viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto("/admin/")
        page.get_by_label("Username").fill("root")
        page.get_by_label("Password").fill("a long test password")
        page.get_by_role("button", name="Log in").click()
        yield page
    assert errors == []
