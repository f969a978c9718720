"""At the width of a phone, nothing is pushed out of sight."""

from lineloop.accounts.keys import issue
from lineloop.accounts.roles import user_in_role
from lineloop.models import ApiKey
from tests.support.admin import uploaded
from tests.support.pipelines import define, node

LISTS = "loops/pipeline loops/run loops/review loops/delivery ingest/document stores/store lineloop/apikey auth/user"


def test_every_list_and_a_long_title_fit(page):
    tell = node("tell", "callback", url="https://erp.example.com/" + "long" * 20)
    run = uploaded(define(tell, node("review", "review", value=1), name="A name"), {}, name="long" * 20)
    issue(ApiKey(user=user_in_role("scanner", "uploader")))
    page.set_viewport_size({"width": 390, "height": 800})
    for path in (*LISTS.split(), f"loops/delivery/{run.deliveries.get().pk}/change"):
        page.goto(f"/admin/{path}/")
        edges = page.locator("tbody td:visible").evaluate_all("all => all.map(td => td.getBoundingClientRect().right)")
        assert max(*edges, page.evaluate("document.documentElement.scrollWidth")) == 390, path
