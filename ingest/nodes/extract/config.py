"""Extract's config, and the settings that contradict each other."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from common.values.codec import describe
from ingest.readers.tables.options import TableOptions
from loops.contract.fields import Checked
from loops.contract.node_type import NodeType
from loops.expressions.errors import ExpressionError
from loops.nodes.schemas import JSONSchema

# For each way of reading, the only other settings that have an effect.
_SETTINGS_THAT_APPLY = {
    "source": {"source", "schema"},
    "as: invoice": {"as", "onUnproved", "sheet", "delimiter", "encoding", "schema"},
    "as: text": {"as", "encoding", "schema"},
}


class Response(Checked):
    """An expression that gives an extractor's response, or other JSON."""

    def check(self, value: Any) -> Any:
        # Null and text are what a call gives for an empty answer and for an error page.
        if not isinstance(value, dict | list):
            raise ExpressionError(f"The source must be an object or an array, but is {describe(value)}")
        return value


class ExtractConfig(NodeType, TableOptions):
    read_as: Literal["invoice", "text"] | None = Field(
        None, alias="as", description="With invoice, a table is read as a whole invoice. text gives each page's text."
    )
    on_unproved: Literal["fail", "warn"] = Field(
        "fail", description="What to do if an invoice's own sums do not prove its reading. Use warn before a review."
    )
    source: Response | None = Field(None, description="A value to read instead of the document: a call's answer.")
    arrays: list[str] = Field([], description="Of XML: the elements that are arrays even when there is only one.")
    json_schema: JSONSchema | None = Field(None, alias="schema", description="A JSON Schema for the payload.")

    @model_validator(mode="after")
    def _has_no_setting_without_effect(self) -> Self:
        way = "source" if self.source else f"as: {self.read_as}"
        if way not in _SETTINGS_THAT_APPLY:
            return self
        for name, field in type(self).model_fields.items():
            if field.alias not in _SETTINGS_THAT_APPLY[way] and getattr(self, name) != field.default:
                raise ValueError(f"`{field.alias}` does not apply with `{way}`, so remove one of them")
        return self
