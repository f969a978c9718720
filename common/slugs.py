"""Validates slugs, the names of pipelines and Stores."""

from django.core.validators import validate_slug

MAX_SLUG_LENGTH = 100


def is_slug(text: str) -> bool:
    return len(text) <= MAX_SLUG_LENGTH and bool(validate_slug.regex.match(text))
