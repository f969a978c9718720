"""Cuts a page off from the server, in each way that can happen, and connects it again."""

from contextlib import contextmanager

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect


def log_in(page, name="root"):
    """Change the browser's cookies as a login in another tab does: a new session, and a new CSRF token."""
    client = Client()
    client.force_login(User.objects.get(username=name))
    session = client.cookies[settings.SESSION_COOKIE_NAME]
    cookies = {session.key: session.value, settings.CSRF_COOKIE_NAME: session.value}
    place = {"domain": "127.0.0.1", "path": "/"}
    page.context.add_cookies([{"name": name, "value": value, **place} for name, value in cookies.items()])


@contextmanager
def logged_out(page):
    """The block must make a request. After it the page must say that the login has expired, and the user logs in."""
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    yield
    expect(page.get_by_text("Your login has expired")).to_be_visible()
    log_in(page)


@contextmanager
def offline(page):
    """The block must make a request. After it the page must say that it is cut off, and the network comes back."""
    page.context.set_offline(True)
    try:
        yield
        expect(page.get_by_text("The server does not answer")).to_be_visible()
    finally:
        page.context.set_offline(False)
