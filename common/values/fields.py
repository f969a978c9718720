"""Model fields that keep digits and key order, which `JSONField` and jsonb do not."""

from typing import Any

import zstandard
from django.db import models

from common.values.codec import decode, encode


def compress(content: bytes) -> bytes:
    return zstandard.compress(content, 1)


decompress = zstandard.decompress


class ExactJSONField(models.Field):
    """A `json` column. `None` is saved as JSON's null, never as SQL's NULL."""

    empty_strings_allowed = False

    def db_type(self, connection: Any) -> str:
        return "json"

    def select_format(self, compiler: Any, sql: str, params: Any) -> tuple[str, Any]:
        # Select it as text, or the driver would parse its numbers into floats.
        return f"({sql})::text", params

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else decode(value)

    def get_prep_value(self, value: Any) -> str:
        return encode(value).decode()

    # Django's serializers pass numbers on as floats or strings, so they are given JSON text instead.
    def value_from_object(self, obj: models.Model) -> Any:
        return self.get_prep_value(getattr(obj, self.attname))

    def to_python(self, value: Any) -> Any:
        return decode(value) if isinstance(value, str) else value


class CompressedField(models.BinaryField):
    """A column of bytes compressed with Zstandard, which is several times faster than PostgreSQL's compression."""

    def from_db_value(self, value: bytes | None, expression: Any, connection: Any) -> bytes | None:
        return None if value is None else decompress(value)

    def get_prep_value(self, value: bytes | None) -> bytes | None:
        return None if value is None else compress(value)
