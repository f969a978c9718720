from playwright.sync_api import expect

from common.values.codec import encode
from stores.models import Store
from tests.support.pipelines import stored


def test_a_price_list_is_previewed_imported_searched_exported_and_imported_again(page):
    for slug in ("main", "copy"):
        Store.objects.create(slug=slug)
    page.goto("/admin/stores/store/main/entries/")
    page.get_by_role("link", name="Import").click()
    prices = "SKU;Preis;EAN\nA-1;12,30;4006381333931\nA-1;12,90;4006381333931\nB-2;1,00;4006381333948\n"
    page.get_by_label("File:").set_input_files({"name": "p.csv", "mimeType": "text/csv", "buffer": prices.encode()})
    expect(page.locator("#preview")).to_contain_text('{"Preis": 12.30, "EAN": 4006381333931}')
    page.get_by_label("Keep as text").fill("ean")
    page.get_by_label("Keep as text").blur()
    expect(page.locator("#preview")).to_contain_text('"EAN": "4006381333931"')
    page.get_by_label("Keep as text").press("Enter")
    page.get_by_label("Keep as text").fill("ean, preis")
    page.get_by_label("Keep as text").press("Enter")
    expect(page.locator("#preview")).to_contain_text('"Preis": "12,30"')
    assert stored() == []
    page.get_by_label("Keep as text").fill("ean")
    page.get_by_label("Keep as text").blur()
    expect(page.locator("#preview")).to_contain_text('"Preis": 12.30')
    page.get_by_role("button", name="Import 3 entries").dblclick()

    page.get_by_role("searchbox", name="Key").fill("a-")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name="A-1").click()
    expect(page.get_by_role("img", name="Preis over time, between 12.30 and 12.90")).to_be_visible()
    page.get_by_role("link", name="Show all").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export XLSX").click()

    page.goto("/admin/stores/store/copy/import/")
    page.get_by_label("File:").set_input_files(download.value.path())
    page.get_by_role("button", name="Import 3 entries").click()
    expect(page.locator(".messagelist")).to_contain_text("Imported 3 entries")
    assert len(stored()) == 3
    assert encode(stored("copy")) == encode(stored())
