"""Model fields that keep digits and key order, which `JSONField` and jsonb do not."""

from typing import Any

import zstandard
from django.db import models

from common.values.codec import decode, encode


def compress(content: bytes) -> bytes:
    return zstandard.compress(content, 1)


decompress = zstandard.decompress


class ExactJSONField(models.Field):
    """A `json` column. It is never SQL's NULL: `None` is JSON's null."""

    empty_strings_allowed = False

    def db_type(self, connection: Any) -> str:
        return "json"

    def select_format(self, compiler: Any, sql: str, params: Any) -> tuple[str, Any]:
        # As text, or the driver would parse it into floats.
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
    """Bytes, stored as Zstandard: several times faster than PostgreSQL's own compression."""

    def from_db_value(self, value: bytes | None, expression: Any, connection: Any) -> bytes | None:
        return None if value is None else decompress(value)

    def get_prep_value(self, value: bytes | None) -> bytes | None:
        return None if value is None else compress(value)
