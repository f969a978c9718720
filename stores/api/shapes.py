"""The responses of the Stores' routes, for the OpenAPI schema. A test checks real responses against them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from common.api.documenting import Shape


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
