from django.contrib.auth.models import User
from playwright.sync_api import expect

from lineloop.accounts.roles import user_in_role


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


def test_an_older_page_of_a_user_gives_back_no_login_and_no_role(page):
    user = user_in_role("anna", "admin")
    page.goto(f"/admin/auth/user/{user.pk}/change/")
    assert user.password not in page.content()
    User.objects.filter(pk=user.pk).update(is_active=False)
    user.groups.clear()
    page.get_by_label("First name").fill("Anna")
    page.get_by_role("button", name="Save and continue").click()
    expect(page.locator(".messagelist")).to_contain_text("changed successfully")
    user.refresh_from_db()
    assert (user.first_name, user.is_active, user.groups.exists()) == ("Anna", False, False)


def test_changes_survive_the_refusal_of_another_field(page):
    user = User.objects.create_user("anna")
    page.goto(f"/admin/auth/user/{user.pk}/change/")
    page.get_by_role("option", name="viewer", exact=True).dblclick()
    page.locator("#id_date_joined_0").fill("2020-06-15")
    for name in ("not a name", "ann"):
        page.get_by_label("Username").fill(name)
        with page.expect_navigation():
            page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("row", name="ann")).to_contain_text("viewer")
    assert User.objects.get(pk=user.pk).date_joined.year == 2020
