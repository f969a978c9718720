"""The answers of the Stores' routes, and a refusal, for the OpenAPI schema. A test holds the answers to them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from stores.api.documenting import Shape


class Fault(Shape):
    code: str = Field(examples=["not_found"])
    detail: str = Field(description="For people; its wording may change.", examples=["No Run has this name or id."])
    node: str | None = Field(None, description="The node that it concerns.", examples=["save"])
    field: str | None = Field(None, description="The field of a value that it concerns.", examples=["total"])


class Refusal(Shape):
    errors: list[Fault]


class Store(Shape):
    slug: str = Field(examples=["prices"])
    max_entries_per_key: int | None = Field(examples=[100])
    max_age_days: int | None = Field(examples=[365])
    entry_count: int = Field(description="Reverted entries do not count.", examples=[4])


class Entry(Shape):
    key: str = Field(examples=["ENV-C5"])
    value: Any = Field(examples=[{"sku": "ENV-C5", "quantity": 3}])
    created_at: datetime
    run: UUID | None = Field(description="Null for an imported entry.")
    item_index: int | None


class Imported(Shape):
    committed: int = Field(examples=[1])
