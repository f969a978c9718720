from ingest.access.roles import user_in_role
from ingest.models import ApiKey
from tests.support.admin import staff
from tests.support.api import Api


def test_a_new_key_is_shown_once_works_and_can_be_revoked(database):
    admin = staff("admin")
    answer = admin.post("/admin/ingest/apikey/add/", {"user": user_in_role("scanner", "viewer").pk})
    secret, key = answer.context["secret"], ApiKey.objects.get()
    assert secret in answer.text
    assert "no-store" in answer.headers["Cache-Control"]
    assert Api(secret).request("GET", "runs").status == 200
    for page in ("", f"{key.pk}/change/", f"{key.pk}/history/"):
        assert secret not in admin.get(f"/admin/ingest/apikey/{page}").text

    admin.post("/admin/ingest/apikey/", {"action": "revoke", "_selected_action": key.pk})
    assert Api(secret).request("GET", "runs").status == 401


def test_a_key_cannot_be_handed_to_another_user(database):
    admin = staff("admin")
    Api.in_role("viewer")
    key = ApiKey.objects.get()
    admin.post(f"/admin/ingest/apikey/{key.pk}/change/", {"user": admin.user.pk, "pipelines": "invoices"})
    assert list(ApiKey.objects.values_list("user", "pipelines")) == [(key.user_id, ["invoices"])]
