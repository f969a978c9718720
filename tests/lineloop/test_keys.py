import re

import pytest
from django.contrib.auth.models import Permission, User

from lineloop.accounts.keys import issue
from lineloop.accounts.roles import user_in_role
from lineloop.models import ApiKey
from loops.definitions.publishing import publish
from tests.support.admin import invoice, invoice_pipeline, staff, uploaded
from tests.support.api import Api

LOGINS = [{"is_superuser": True}, {"is_staff": True}, {"password": "a hash"}]


def test_a_new_key_is_shown_once_works_and_can_be_revoked(database):
    admin = staff("admin")
    answer = admin.post("/admin/lineloop/apikey/add/", {"user": user_in_role("scanner", "viewer").pk})
    secret, key = answer.context["secret"], ApiKey.objects.get()
    assert secret in answer.text
    assert "no-store" in answer.headers["Cache-Control"]
    assert Api(secret).request("GET", "runs").status == 200
    for page in ("", f"{key.pk}/change/", f"{key.pk}/history/"):
        assert secret not in admin.get(f"/admin/lineloop/apikey/{page}").text

    admin.post("/admin/lineloop/apikey/", {"action": "revoke", "_selected_action": key.pk, "confirmed": "yes"})
    assert Api(secret).request("GET", "runs").status == 401


def test_a_key_cannot_be_handed_to_another_user(database):
    admin = staff("admin")
    publish(invoice_pipeline())
    Api.in_role("viewer")
    key = ApiKey.objects.get()
    admin.post(f"/admin/lineloop/apikey/{key.pk}/change/", {"user": admin.user.pk, "pipelines": "invoices"})
    assert list(ApiKey.objects.values_list("user", "pipelines")) == [(key.user_id, ["invoices"])]


def issued_by(client, user):
    """Issue a key in the admin. Return its secret, or None if the form refuses."""
    return client.post("/admin/lineloop/apikey/add/", {"user": user.pk}).context.get("secret")


@pytest.mark.parametrize("login", LOGINS)
def test_only_a_superuser_issues_a_key_for_another_login(database, login):
    admin, other = staff("admin"), user_in_role("other", "reviewer")
    User.objects.filter(pk=other.pk).update(**login)
    assert issued_by(admin, other) is None and not ApiKey.objects.exists()
    assert Api(issued_by(admin, admin.user)).request("GET", "runs").status == 200
    User.objects.filter(pk=admin.user.pk).update(is_superuser=True)
    assert Api(issued_by(admin, other)).request("GET", "runs").status == 200


@pytest.mark.parametrize("login", LOGINS)
def test_an_admins_key_for_a_service_account_stops_when_that_becomes_a_login(database, login):
    scanner = user_in_role("scanner", "viewer")
    keys = [Api(issued_by(staff("admin"), scanner)), Api(issue(ApiKey(user=scanner)))]
    User.objects.filter(pk=scanner.pk).update(**login)
    assert [key.request("GET", "runs").status for key in keys] == [401, 200]


def test_nobody_gains_permissions_through_a_service_account(database):
    viewer = staff("viewer")
    viewer.user.user_permissions.add(Permission.objects.get(codename="add_apikey"))
    assert issued_by(viewer, user_in_role("robot", "admin")) is None
    assert issued_by(viewer, user_in_role("prometheus", "viewer"))


def test_an_admin_can_revoke_the_key_of_another_login_but_not_widen_it(database):
    admin, key = staff("admin"), ApiKey(user=staff("reviewer").user, pipelines=["invoices"])
    issue(key)
    page = f"/admin/lineloop/apikey/{key.pk}/change/"
    assert (admin.get(page).status_code, admin.post(page, {"pipelines": ""}).status_code) == (200, 403)
    admin.post("/admin/lineloop/apikey/", {"action": "revoke", "_selected_action": key.pk, "confirmed": "yes"})
    key.refresh_from_db()
    assert (key.pipelines, key.state) == (["invoices"], "revoked")


def test_an_admin_cannot_change_users_or_roles(database):
    admin, scanner = staff("admin"), user_in_role("scanner", "viewer")
    pages = ["user/add", f"user/{scanner.pk}/change", f"user/{scanner.pk}/password", f"user/{admin.user.pk}/change"]
    pages.append(f"group/{scanner.groups.get().pk}/change")
    assert {admin.post(f"/admin/auth/{page}/").status_code for page in pages} == {403}


def test_reloading_the_page_of_a_new_key_issues_no_second_one(database):
    admin, url = staff("admin"), "/admin/lineloop/apikey/add/"
    for expected in (1, 2):
        [visit] = re.findall(r'name="visit" value="(.+?)"', admin.get(url).text)
        first, again = (admin.post(url, {"user": admin.user.pk, "visit": visit}, follow=True) for _ in range(2))
        assert "already issued" in again.text and first.context["secret"] not in again.text
        assert ApiKey.objects.count() == expected


def test_a_key_that_could_never_work_is_refused_but_an_old_one_can_be_changed(database):
    admin = staff("admin")
    publish(invoice_pipeline())
    past = {"expires_at_0": "2020-01-01", "expires_at_1": "00:00:00"}
    page = admin.post("/admin/lineloop/apikey/add/", {"user": admin.user.pk, "pipelines": "invoics", **past}).text
    assert "There is no pipeline invoics" in page and "This time has passed" in page
    assert not ApiKey.objects.exists()

    issue(key := ApiKey(user=admin.user, pipelines=["planned"], expires_at="2020-01-01T00:00:00Z"))
    admin.post(f"/admin/lineloop/apikey/{key.pk}/change/", {"pipelines": "planned,invoices", **past})
    assert ApiKey.objects.get().pipelines == ["planned", "invoices"]


def test_a_key_is_revoked_from_its_page_after_a_confirmation(database):
    admin = staff("admin")
    issue(key := ApiKey(user=staff("reviewer").user))
    page, url = (f"/admin/lineloop/apikey/{key.pk}/{name}/" for name in ("change", "revoke"))
    assert url in admin.get(page).text
    admin.post("/admin/lineloop/apikey/", {"action": "revoke", "_selected_action": key.pk})
    assert "Will be revoked" in admin.get(url).text
    assert url not in admin.post(url, {"confirmed": "yes"}, follow=True).text
    assert ApiKey.objects.get().state == "revoked"


def test_a_user_who_has_acted_is_deactivated_instead_of_deleted_which_suspends_their_keys(database):
    root, scanner, unused = staff("admin"), user_in_role("scanner", "uploader"), user_in_role("unused", "viewer")
    User.objects.filter(pk=root.user.pk).update(is_superuser=True)
    uploaded(invoice_pipeline(), invoice(), scanner)
    for user in (scanner, unused):
        issue(ApiKey(user=user))
    selected = {"action": "delete_selected", "_selected_action": [scanner.pk, unused.pk]}
    for url, sent in ((f"/admin/auth/user/{scanner.pk}/delete/", {}), ("/admin/auth/user/", selected)):
        page = root.post(url, {"post": "yes", **sent}).text
        assert "has uploaded documents" in page and "Deactivate the user" in page
    root.post(f"/admin/auth/user/{unused.pk}/delete/", {"post": "yes"})
    assert set(User.objects.all()) == {root.user, scanner}

    User.objects.filter(pk=scanner.pk).update(is_active=False)
    assert "Its user is deactivated" in root.get("/admin/lineloop/apikey/").text
    assert ApiKey.objects.get().state == "suspended"
    assert issued_by(root, scanner) is None
