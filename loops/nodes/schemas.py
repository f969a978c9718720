"""The type of a config field that holds a JSON Schema."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Self

import jsonschema_rs
from pydantic_core import CoreSchema, core_schema

from common.values.beginnings import beginnings
from common.values.codec import describe, encode, shorten
from common.values.paths import find

_MAX_VIOLATIONS = 1_000
# About 50 MB of errors. See `_weight`.
_MAX_WEIGHT = 500_000
# The keywords that a beginning can break although the whole value does not.
_NEED_THE_WHOLE = ("minItems", "contains", "minProperties", "const", "enum", "not")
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
        errors, is_complete = self._first_errors(value)
        for error in errors[:_MAX_VIOLATIONS]:
            # The error's own copy of the value has floats in place of decimals.
            path, is_text = list(error.instance_path), isinstance(error.instance, str)
            described = describe(error.instance if is_text else find(value, path))
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
                path.append(error.kind.property)
            field = ".".join(map(str, path)) or None
            message = shorten(error.message.replace(_VALUE_PLACEHOLDER, described), 500)
            yield field, f"{field}: {message}" if field else message
        if len(errors) > _MAX_VIOLATIONS:
            yield None, f"The schema is violated in more places; these are the first {_MAX_VIOLATIONS:,}."
        elif not is_complete:
            yield None, "The schema may be violated in more places; only the beginning of this large value is covered."

    def _first_errors(self, value: Any) -> tuple[list[jsonschema_rs.ValidationError], bool]:
        """Return the errors of a value that is not valid, and whether they are all of them.

        The library builds every error before it returns the first, at 2 KB each. So it is given more and more of the
        value, until there are enough.
        """
        for beginning in beginnings(value):
            errors = [error for error in self._validator.iter_errors(beginning) if not _is_due_to_cut(error, value)]
            if len(errors) > _MAX_VIOLATIONS or sum(map(_weight, errors)) > _MAX_WEIGHT:
                return errors, False
        return list(self._validator.iter_errors(value)), True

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


def _weight(error: jsonschema_rs.ValidationError) -> int:
    """Estimate an error's memory, in units of about 100 bytes.

    Each error holds a copy of its value. An error of `anyOf` or `oneOf` also holds the errors of each alternative.
    """
    inner = chain.from_iterable(getattr(error.kind, "context", ()))
    return 20 + len(encode(error.instance)) + sum(map(_weight, inner))


def _is_due_to_cut(error: jsonschema_rs.ValidationError, value: Any) -> bool:
    """Tell whether an error in a beginning of the value may be there only because the rest is missing."""
    whole = find(value, error.instance_path)
    if type(error.instance) not in (list, dict) or error.instance is whole:
        return False
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return error.kind.property in whole
    return not error.instance or error.kind.name in _NEED_THE_WHOLE
