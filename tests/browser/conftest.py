"""One Chromium and one real server for all browser tests. Each test gets a new page, user and empty database."""

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import Processes, eventually

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser(chromium_path):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture(scope="package")
def server(django_db_setup, tmp_path_factory):
    """A server without a worker, which would get in the way when the tables are emptied between tests."""
    with Processes(tmp_path_factory.mktemp("server")) as processes:
        yield processes.start_server("--workers", 0, LINELOOP_RECOVERY_SECONDS="600")


@pytest.fixture
def worker(processes):
    """A worker, for a test whose runs go through the queue."""
    processes.start("worker", LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")


@pytest.fixture(scope="package")
def context(browser, server):
    """The browser's window, which is slow to open. An empty tab keeps it open between tests."""
    with browser.new_context(base_url=server.url, viewport={"width": 1280, "height": 900}) as context:
        context.new_page()
        yield context


@pytest.fixture
def anonymous_page(context, server, database):
    """A page where nobody is logged in. Any error in the console fails the test, except that of being offline."""
    page, errors, unanswered = context.new_page(), [], set()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.method == "POST" and unanswered.add(request))
    for event in ("response", "requestfailed"):
        page.on(event, lambda each: unanswered.discard(getattr(each, "request", each)))
    yield page
    try:
        # The server must have stopped writing before the tables are emptied. Events arrive only during a call.
        eventually(lambda: page.wait_for_timeout(1) or not unanswered)
    finally:
        for opened in context.pages[1:]:
            opened.close()
        context.clear_cookies()
        # Shown only when the test fails.
        print(server.log.read_text()[-4000:])
    assert [error for error in errors if "ERR_INTERNET_DISCONNECTED" not in str(error)] == []


@pytest.fixture
def page(anonymous_page, context, server):
    """The admin's home page, logged in as a superuser."""
    client = Client()
    client.force_login(User.objects.create_superuser("root"))
    name = settings.SESSION_COOKIE_NAME
    context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": server.url}])
    anonymous_page.goto("/admin/")
    return anonymous_page
