"""Template filters that show JSON values with their exact digits. Django escapes the text that they return."""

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
    """Format a value as indented JSON, shortened if it is very long."""
    return shorten(pretty(value), 20_000)


@register.filter
def json_line(value: Any) -> str:
    """Format a value as JSON on one line, shortened if it is long."""
    return shorten(msgspec.json.format(encode(value), indent=0).decode(), 500)


@register.filter
def plain(value: Any) -> str:
    """Format text without quotes, a number with all its digits, and anything else as JSON."""
    return shorten(as_text(value), 500) if type(value) in (str, *NUMBER_TYPES) else json_line(value)


@register.filter
def kind(value: Any) -> str:
    """Return the CSS class for a value's type."""
    return "number" if type(value) in NUMBER_TYPES else "text" if isinstance(value, str) else "literal"


@register.filter
def with_code(text: str) -> SafeString:
    """Escape a description, and turn its `backticks` into <code> elements."""
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))
