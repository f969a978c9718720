"""Writes that are not committed yet."""

from typing import Any

import msgspec


class Write(msgspec.Struct, gc=False):
    store_id: int
    key: str
    value: Any
    item_index: int | None = None
    # The node and path that it comes from, if those are not the committing step's.
    step: tuple[str, str] | None = None
