"""Annotations that describe a route in the OpenAPI schema."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.alias_generators import to_camel

from common import idempotency

Method = TypeVar("Method", bound=Callable[..., Any])


class Shape(BaseModel):
    """The schema of an object in a response. Later releases may add keys."""

    model_config = ConfigDict(
        alias_generator=to_camel, defer_build=True, field_title_generator=lambda name, _: to_camel(name)
    )


class Parameter(NamedTuple):
    """A parameter that the route's query model does not cover. `place` is OpenAPI's `in`."""

    name: str
    place: str
    description: str
    schema: dict[str, Any]


def idempotency_key(description: str) -> Parameter:
    """Describe the Idempotency-Key header."""
    return Parameter("Idempotency-Key", "header", description, {"type": "string", "maxLength": idempotency.MAX_LENGTH})


class Operation(NamedTuple):
    """The description of one HTTP method of a route."""

    name: str
    summary: str
    # The responses by status: a model, `bytes` for a file, or the description of an error specific to this route.
    answers: dict[int, Any]
    query: type[BaseModel] | None = None
    # A model, or JSON Schemas by media type.
    body: Any = None
    example: Any = None
    parameters: Sequence[Parameter] = ()


def documented(name: str, summary: str, answers: dict[int, Any], **more: Any) -> Callable[[Method], Method]:
    """Build a decorator that attaches an Operation to a view method."""

    def attach(method: Method) -> Method:
        vars(method)["operation"] = Operation(name, summary, answers, **more)
        return method

    return attach


@cache
def page_of(shape: type[Shape]) -> type[Shape]:
    """Build the schema of one page of a list."""
    following = Field(description="The URL of the next page.", examples=[None])
    results: Any = list[shape]  # type: ignore[valid-type]
    return create_model(f"{shape.__name__}Page", __base__=Shape, results=(results, ...), next=(str | None, following))
