"""The slips of a first pipeline are answered with what to do."""

import pytest
from django.conf import settings

from common.exceptions import Refusal
from loops.definitions import text
from loops.definitions.publishing import publish

EXAMPLE = (settings.BASE_DIR / "examples" / "invoices.yaml").read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "advice"),
    [
        ('"{{ line.payload }}"', "{{ line.payload }}", "in quotes"),
        ('"{{ line.payload.sku }}"', "{{ line.payload.sku }}-x", "starts with {{ in quotes"),
        ('"{{ loop.payload.item.quantity > 0 }}"', "{{ loop.payload.item.quantity }} > 0", "starts with {{ in quotes"),
        ("    type: loop", "\ttype: loop", "not tabs"),
        ("    type: loop", "   type: loop", "indentation"),
        ("    type: loop", "     type: loop", "indentation"),
        ("message: The", "message: Bad: The", "colon in quotes"),
        ("config: {source:", "source: {a:", "under `config`"),
        ("    parent: loop\n", "", "same `parent`"),
        ("total ==", "total =", "`==`"),
        ("> 0", "> 0 && true", "`and`"),
        ("> 0", "> 0 || true", "`or`"),
        ("> 0", "> 0 and !true", "`not`"),
        ("> 0", "> 0 ? true : false", "`a if b else c`"),
    ],
)
def test_a_slip_is_refused_with_advice(database, right, wrong, advice):
    with pytest.raises(Refusal) as refused:
        publish(text.load(EXAMPLE.replace(right, wrong, 1).encode()))
    assert advice in str(refused.value)
