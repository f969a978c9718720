from django.contrib.auth.models import User
from playwright.sync_api import expect


def test_an_admin_logs_in_with_a_password(anonymous_page, settings):
    page = anonymous_page
    # The server does not know the tests' fast hasher.
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    User.objects.create_superuser("root", password="a long test password")
    page.goto("/admin/")
    page.get_by_label("Username").fill("root")
    page.get_by_label("Password").fill("a long test password")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("link", name="Upload documents")).to_be_visible()
