"""The settings of the Extract node that apply to tables."""

import codecs
from typing import Annotated, Literal

from pydantic import Field, field_validator

from loops.contract.fields import Settings


class Column(Settings):
    headers: list[str] = Field([], alias="from", description="Other headers that the column may have.")
    type: Literal["text", "number", "date"] = "text"
    required: bool = Field(True, description="The table must have this column. Its cells may still be empty.")
    on_invalid: Literal["fail", "warn"] = Field("fail", description="With warn, an unreadable cell is null.")

    @field_validator("headers", mode="before")
    @classmethod
    def _one_or_several(cls, headers: object) -> object:
        return [headers] if isinstance(headers, str) else headers


Columns = dict[str, Column]


class TableOptions(Settings):
    columns: Annotated[Columns, Field(min_length=1)] | None = Field(
        None, description="The keys of a table's rows, and their types. Without it, each header is a key."
    )
    sheet: str | Annotated[int, Field(ge=1)] | None = Field(None, description="A sheet's name, or its number from 1.")
    header_row: Annotated[int, Field(ge=0)] | None = Field(
        None, description="The row with the headers, from 1. With 0 there is none, and they are Column A, Column B, ..."
    )
    footer_rows: Annotated[int, Field(ge=0)] | None = Field(
        None, description="How many rows at the end are not line items, such as totals. 0 keeps them all."
    )
    delimiter: str | None = Field(None, description="The cell separator of a CSV file, if it is detected wrongly.")
    encoding: str | None = Field(None, description="A text file's encoding, such as cp1250, if it is detected wrongly.")

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", "\\t"):
            return "\t"
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError("A delimiter is `tab`, or one character other than a quote or a line end")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            if encoding is not None and ("a".encode(encoding) and "escape" in codecs.lookup(encoding).name):
                raise LookupError
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not a known encoding; examples are utf-8 and cp1252") from None
        return encoding
