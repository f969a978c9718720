"""Exact JSON in pages. Django escapes the text that these return."""

import re
from typing import Any

import msgspec
from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, encode, pretty, shorten

register = template.Library()


@register.filter
def json_block(value: Any) -> str:
    return shorten(pretty(value), 20_000)


@register.filter
def json_line(value: Any) -> str:
    return shorten(msgspec.json.format(encode(value), indent=0).decode(), 500)


@register.filter
def plain(value: Any) -> str:
    """Text without quotes, and a number with every digit that it has."""
    return shorten(as_text(value), 500) if type(value) in (str, *NUMBER_TYPES) else json_line(value)


@register.filter
def kind(value: Any) -> str:
    """The class that styles a value."""
    return "number" if type(value) in NUMBER_TYPES else "text" if isinstance(value, str) else "literal"


@register.filter
def with_code(text: str) -> SafeString:
    """A description, in which backticks enclose code."""
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))
