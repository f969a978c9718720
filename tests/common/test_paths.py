import pytest

from common.sql import query
from common.values.codec import decode, encode
from common.values.paths import MISSING, find

VALUE = {"lines": [{"sku": "A"}, {"sku": None}], "rates": {"19": "full", "07": "reduced"}, "note": "text"}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ((), VALUE),
        (("lines", 0, "sku"), "A"),
        (("lines", -1, "sku"), None),
        (("rates", 19), "full"),
        (("rates", 7), MISSING),
        (("lines", 2), MISSING),
        (("lines", -3), MISSING),
        (("lines", "0"), MISSING),
        (("lines", None), MISSING),
        (("note", 0), MISSING),
        (("nothing", "deeper"), MISSING),
    ],
)
def test_a_path_gives_its_value_or_missing(path, expected):
    assert find(VALUE, path) == expected


@pytest.mark.parametrize("path", ["lines.0.sku", "lines.01", "lines.-2", "lines.2", "lines.sku", "rates.07", "note.0"])
def test_text_indexes_agree_with_postgresql(database, path):
    keys = path.split(".")
    [(found,)] = query("SELECT (%s::json #> %s::text[])::text", [encode(VALUE).decode(), keys])
    assert find(VALUE, keys, text_indexes=True) == (MISSING if found is None else decode(found))
