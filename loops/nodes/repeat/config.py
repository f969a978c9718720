"""The Repeat's config."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from common.values.arithmetic import Number
from loops.contract.fields import Condition, Expression, Slug, Source, WholeNumber, number_up_to
from loops.contract.graph import GraphNode
from loops.contract.node_type import NodeType
from loops.contract.pass_limits import PassLimits
from loops.engine.passes.options import PassOptions
from loops.nodes.loop.node import MAX_ITEMS

MAX_PASSES = 50_000
MAX_PAGE_SIZE = 10_000
# Pages of a Store could bring millions.
MAX_FINDINGS = 50_000
_DAY = 24 * 3600


class Count(WholeNumber):
    least, most = 0, None


class PassCondition(Condition):
    reads_pass = True


class PassValue(Expression):
    reads_pass = True


class RepeatConfig(NodeType):
    source: Source | None = Field(None, description="An array: one pass for each item, or each batch.")
    batch_size: WholeNumber | None = Field(
        None, description="The item of a pass is then a batch of so many.", json_schema_extra={"x-needs": "source"}
    )
    times: Count | None = Field(None, description="Instead of a source: so many passes.")
    store: Slug | None = Field(
        None, description="Instead of a source: one pass for each page of entries.", json_schema_extra={"x-store": True}
    )
    page_size: int = Field(
        MAX_ITEMS,
        ge=1,
        le=MAX_PAGE_SIZE,
        description="The entries in a page of the Store.",
        json_schema_extra={"x-needs": "store"},
    )
    until: PassCondition | None = Field(None, description="Checked after each pass; true ends the Repeat.")
    max_iterations: int = Field(1_000, ge=1, le=MAX_PASSES, description="The most passes.")
    over_limit: Literal["fail", "truncate"] = Field("fail", description="What to do when there would be more.")
    on_error: Literal["stop", "report", "continue"] = Field(
        "stop", description="After a failed pass: fail at once, fail at the end, or only warn."
    )
    retries: int = Field(0, ge=0, le=10, description="More attempts at a pass after a time-out, 429 or 5xx.")
    backoff: Literal["none", "linear", "exponential"] = Field(
        "exponential", description="How the pauses grow.", json_schema_extra={"x-needs": "retries"}
    )
    delay_seconds: Annotated[Number, number_up_to(_DAY, allows_zero=True)] | None = Field(
        None,
        description="The first pause: by default 1, or 0 without backoff.",
        json_schema_extra={"x-needs": "retries"},
    )
    timeout_seconds: Annotated[Number, number_up_to(_DAY)] | None = Field(
        None, description="For one attempt at a pass, waits aside."
    )
    concurrency: int = Field(1, ge=1, le=16, description="How many passes may call or wait at a time.")
    collect: PassValue | None = Field(None, description="What to keep of each pass, as its result.")

    @model_validator(mode="after")
    def _has_one_mode(self) -> Self:
        modes = [f"`{name}`" for name in ("source", "times", "store") if getattr(self, name) is not None]
        if len(modes) > 1:
            raise ValueError(f"It can go by only one of {' and '.join(modes)}")
        if not modes and self.until is None:
            raise ValueError("Give it `source`, `times`, `store` or `until`")
        if self.batch_size and self.source is None:
            raise ValueError("`batchSize` belongs to `source`")
        if "page_size" in self.model_fields_set and self.store is None:
            raise ValueError("`pageSize` belongs to `store`")
        return self

    def _polls(self, node: GraphNode) -> bool:
        """Tell whether the passes ask about the same keys until those change."""
        members = list(node.with_body())
        readers = [member for member in members if member.store_read]
        of_the_pass = {name for member in members for name in member.result_names}
        return (
            not (self.source or self.store)
            and any(use.expression is self.until for reader in readers for use in reader.flow.reach.uses)
            and all(of_the_pass.isdisjoint(reader.question_inputs or ()) for reader in readers)
        )

    def keeps_its_pages(self, node: GraphNode) -> bool:
        """Tell whether it ignores new entries of its Store: its passes act or wait, and no later check needs them."""
        members = list(node.with_body())
        later_uses = (use for member in members for use in member.flow.reach.uses if use.node not in members)
        return (any(member.can_act for member in members) or node.is_barrier) and not any(
            use.decides for use in later_uses
        )

    def pass_options(self, node: GraphNode) -> PassOptions:
        new_limits = partial(PassLimits, self.retries, self._pause, self.timeout_seconds, self.on_error != "continue")
        return PassOptions(
            self.on_error, self.until, self.collect, self.concurrency, new_limits, MAX_FINDINGS, self._polls(node)
        )

    def _pause(self, retry: int) -> float:
        first = (self.backoff != "none") if self.delay_seconds is None else self.delay_seconds
        return float(first) * {"none": 1, "linear": retry, "exponential": 2 ** (retry - 1)}[self.backoff]
