"""The body of an error response, for the OpenAPI schema."""

from pydantic import Field

from common.api.documenting import Shape


class Fault(Shape):
    code: str = Field(examples=["not_found"])
    detail: str = Field(description="For people; its wording may change.", examples=["No Run has this name or id."])
    node: str | None = Field(None, description="The node that it concerns.", examples=["save"])
    field: str | None = Field(None, description="The field of a value that it concerns.", examples=["total"])


class Refusal(Shape):
    errors: list[Fault]
