"""The names of pipelines and Stores."""

from django.core.validators import slug_re

MAX_SLUG_LENGTH = 100


def is_slug(text: str) -> bool:
    return len(text) <= MAX_SLUG_LENGTH and bool(slug_re.match(text))
