"""An older page of a Store or a key does not undo what somebody else has saved since."""

import re
from datetime import UTC, datetime

from lineloop.accounts.keys import issue
from lineloop.models import ApiKey
from stores.models import Store
from tests.support.admin import staff


def fields_of(page):
    return dict(re.findall(r'<input [^>]*?name="([^"]+)"(?: value="([^"]*)")?', page.text))


def test_an_older_page_of_a_store_saves_only_its_own_changes(database):
    admin, store = staff("admin"), Store.objects.create(slug="main", max_age_days=30)
    url = f"/admin/stores/store/{store.pk}/change/"
    shown = fields_of(admin.get(url))
    admin.post(url, shown | {"max_age_days": ""})
    assert "Somebody has changed this" in admin.post(url, shown | {"max_age_days": "7"}).text
    admin.post(url, shown | {"max_entries_per_key": "5"})
    assert Store.objects.values_list(*Store.SETTINGS).get() == (5, None)


def test_an_older_page_of_a_key_does_not_widen_it_again(database):
    admin = staff("admin")
    issue(key := ApiKey(user=admin.user, pipelines=["a", "b"], expires_at=datetime(2090, 1, 1, 12, 0, 0, 5, UTC)))
    url = f"/admin/lineloop/apikey/{key.pk}/change/"
    shown = fields_of(admin.get(url))
    admin.post(url, shown | {"pipelines": "a"})
    admin.post(url, shown | {"expires_at_0": "2080-01-01"})
    key.refresh_from_db()
    assert (key.pipelines, key.expires_at.year) == (["a"], 2080)
    assert "Somebody has changed this" in admin.post(url, shown | {"expires_at_0": "2070-01-01"}).text
