"""Exact JSON in pages. Django escapes what these return."""

from typing import Any

import msgspec
from django import template

from stores.values.codec import encode, pretty, shorten

register = template.Library()


@register.filter
def json_block(value: Any) -> str:
    return shorten(pretty(value), 20_000)


@register.filter
def json_line(value: Any) -> str:
    return shorten(msgspec.json.format(encode(value), indent=0).decode(), 500)
