"""The type of a config field that holds a JSON Schema."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import jsonschema_rs
from pydantic_core import CoreSchema, core_schema

from common.values.codec import describe, shorten

_MAX_VIOLATIONS = 1_000
_VALUE_PLACEHOLDER = "\0"


class JSONSchema:
    """A JSON Schema, compiled when the node's config is validated."""

    def __init__(self, schema: dict[str, Any] | bool) -> None:
        # Offline, so that no `$ref` reads a file or a URL. The mask keeps a huge value out of each message.
        self._validator = jsonschema_rs.validator_for(
            schema, validate_formats=True, offline=True, mask=_VALUE_PLACEHOLDER
        )

    def violations(self, value: Any) -> Iterator[tuple[str | None, str]]:
        """Yield the field and the message of each violation, up to a limit."""
        if self._validator.is_valid(value):
            return
        errors = iter(self._validator.iter_errors(value))
        for error in islice(errors, _MAX_VIOLATIONS):
            path = list(error.instance_path)
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
                path.append(error.kind.property)
            field = ".".join(map(str, path)) or None
            message = shorten(error.message.replace(_VALUE_PLACEHOLDER, describe(error.instance)), 500)
            yield field, f"{field}: {message}" if field else message
        if next(errors, None):
            yield None, f"The schema is violated in more places; these are the first {_MAX_VIOLATIONS:,}."

    @classmethod
    def _validate(cls, schema: Any) -> Self:
        if not isinstance(schema, dict | bool):
            raise ValueError("A JSON Schema must be an object")
        try:
            return cls(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).splitlines()[0].replace(_VALUE_PLACEHOLDER, describe(getattr(error, "instance", None)))
            raise ValueError(f"This is not a valid JSON Schema: {cause}") from None

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(cls._validate)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": "object", "x-json-schema": True}
