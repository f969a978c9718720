"""What a route says of itself in the OpenAPI schema."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.alias_generators import to_camel

from common import idempotency

Method = TypeVar("Method", bound=Callable[..., Any])


class Shape(BaseModel):
    """An object in an answer. Later releases may add keys."""

    model_config = ConfigDict(
        alias_generator=to_camel, defer_build=True, field_title_generator=lambda name, _: to_camel(name)
    )


class Parameter(NamedTuple):
    name: str
    place: str
    description: str
    schema: dict[str, Any]


def idempotency_key(description: str) -> Parameter:
    return Parameter("Idempotency-Key", "header", description, {"type": "string", "maxLength": idempotency.MAX_LENGTH})


class Operation(NamedTuple):
    name: str
    summary: str
    # By status: a model, `bytes` for a file, or the text of a refusal that not every route has.
    answers: dict[int, Any]
    query: type[BaseModel] | None = None
    # A model, or JSON Schemas by media type.
    body: Any = None
    example: Any = None
    parameters: Sequence[Parameter] = ()


def documented(name: str, summary: str, answers: dict[int, Any], **more: Any) -> Callable[[Method], Method]:
    def attach(method: Method) -> Method:
        vars(method)["operation"] = Operation(name, summary, answers, **more)
        return method

    return attach


@cache
def page_of(shape: type[Shape]) -> type[Shape]:
    following = Field(description="The URL of the next page.", examples=[None])
    results: Any = list[shape]  # type: ignore[valid-type]
    return create_model(f"{shape.__name__}Page", __base__=Shape, results=(results, ...), next=(str | None, following))
