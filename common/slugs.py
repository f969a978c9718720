"""Validates slugs, the names of pipelines and Stores."""

from django.core.exceptions import ValidationError
from django.core.validators import validate_slug

MAX_SLUG_LENGTH = 100


def is_slug(text: str) -> bool:
    try:
        validate_slug(text)
    except ValidationError:
        return False
    return len(text) <= MAX_SLUG_LENGTH
