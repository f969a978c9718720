"""The `store` node: writes to a Store, or reads from one."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from common.values.arithmetic import divide, explain
from common.values.codec import describe, shorten
from common.values.paths import MISSING, find
from loops.contract.context import RunContext, per_attempt
from loops.contract.fields import Expression, FieldPath, Key, Slug, WholeNumber
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, SupportsDryRun, UsesStore
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, StepFailure
from loops.engine import dry_runs
from loops.expressions import paths
from loops.expressions.compiler import Path
from loops.expressions.errors import ExpressionError
from loops.expressions.sizes import measure
from stores.buffer import Write
from stores.models import MAX_DAYS, Entry, Store
from stores.questions import Exists, Newest, Question, Statistics, Tally

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan
    from loops.contract.report import Report

_ONLY_FOR = {
    "set": ("value", "if_exists", "fail_on_null"),
    "get": ("operation", "path", "limit", "within_days", "include_pending"),
}

_PENDING_CHOICES = "Set includePending to true to count such writes, or to false to read committed entries only."


@per_attempt
def _skipped_keys(context: RunContext) -> set[tuple[str, str]]:
    """Keep the Store and key of each entry that a dry run would have written, had it known the value."""
    return set()


def _field_of_mode(mode: str, default: Any, description: str) -> Any:
    return Field(default, description=description, json_schema_extra={"x-mode": mode})


class Days(WholeNumber):
    most = MAX_DAYS


class StoreNode(NodeType, UsesStore, Correctable, SupportsDryRun):
    """Adds an entry to a Store, or reads a key's entries."""

    type_name = "store"
    in_loop = True

    mode: Literal["set", "get"]
    store: Slug = Field(json_schema_extra={"x-store": True})
    key: Key = Field(description="Text or a number.")

    value: Expression = _field_of_mode("set", None, "Text, a number, fields or a list. Any text may hold expressions.")
    if_exists: Literal["append", "skip", "fail"] = _field_of_mode(
        "set", "append", "What to do when the key has entries."
    )
    fail_on_null: bool = _field_of_mode("set", False, "Fail when the value is null or blank.")

    operation: Literal["latest", "history", "count", "sum", "avg", "min", "max"] = _field_of_mode(
        "get", "latest", "What to read."
    )
    path: FieldPath | None = _field_of_mode("get", None, "A field of the value, such as price.net.")
    limit: WholeNumber | None = _field_of_mode("get", None, "How many values the history has at most.")
    within_days: Days | None = _field_of_mode("get", None, "Only entries this recent.")
    include_pending: bool | None = _field_of_mode("get", None, "Also see this run's writes that are not committed yet.")

    @model_validator(mode="after")
    def _fits_its_mode(self) -> Self:
        other = "get" if self.mode == "set" else "set"
        if misplaced := [name for name in _ONLY_FOR[other] if name in self.model_fields_set]:
            raise ValueError(f"`{type(self).model_fields[misplaced[0]].alias}` belongs to `mode: {other}`")
        if self.mode == "set" and self.value is None:
            raise ValueError("`mode: set` needs a `value`")
        if self.limit and self.operation != "history":
            raise ValueError("`limit` belongs to `operation: history`")
        return self

    def store_read(self) -> str | None:
        return self.store if self.mode == "get" else None

    def store_written(self) -> str | None:
        return self.store if self.mode == "set" else None

    @property
    def is_total(self) -> bool:
        return self.mode == "get" and self.operation in ("sum", "count")

    def may_miss_pruned(self, store: Store) -> bool:
        """Tell whether it is a total over entries that this Store's pruning may remove."""
        days = self.within_days.source if self.within_days else None
        is_recent_enough = store.max_age_days is None or (type(days) is int and days <= store.max_age_days)
        return self.is_total and self.store == store.slug and not (is_recent_enough and not store.max_entries_per_key)

    def inspect(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        if self.mode == "get" and self.include_pending is None and self._pending_writers(node, plan):
            detail = f"{node.name} does not see this run's pending writes to {self.store}. {_PENDING_CHOICES}"
            report.warn("pending_not_read", detail, node.name)

    def inspect_installation(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        if self.is_total and (store := Store.objects.filter(slug=self.store).first()) and self.may_miss_pruned(store):
            detail = (
                f"{node.name} takes a {self.operation} over {self.store}, which prunes old entries, so the total may"
                " be too low. Clear the Store's maxEntriesPerKey and maxAgeDays, or keep totals in another Store."
            )
            report.warn("total_of_pruned_store", detail, node.name)

    def _pending_writers(self, node: "GraphNode", plan: "Plan") -> list["GraphNode"]:
        """List the nodes whose writes to this Store may be pending while it reads."""
        # Writes are pending for as long as their Loop runs or, under `commit: run`, their run.
        others = list(node.parent.body.nodes) if node.parent and node.parent.is_atomic else []
        if plan.commit == "run" and not node.top.only_after_failure:
            others += [n for n in plan.nodes.values() if n.top.flow.position <= node.top.flow.position]
        return [writer for writer in plan.writers_of(self.store) if writer in others]

    def writers_seen(self, node: "GraphNode", plan: "Plan") -> list["GraphNode"]:
        unseen = [] if self.include_pending else self._pending_writers(node, plan)
        return [writer for writer in plan.writers_of(self.store) if writer not in unseen]

    def error_rules(self) -> list[str]:
        return [f"whether the key is new to {self.store}"] if self.if_exists == "fail" else []

    def dry_run(self, frame: Frame) -> Outcome | None:
        """Skip the step, but look for a duplicate if the key is known: that needs no value."""
        if self.if_exists != "fail" or not self.key.names.isdisjoint(frame.unknown):
            return None
        key = self.key.text(frame.scope)
        self._is_taken(frame, key)
        _skipped_keys(frame.context).add((self.store, key))
        return dry_runs.skip(frame, unchecked=[])

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        return [(name, "payload", "value", *place)] if expression is self.value else [(name,)]

    def question_inputs(self) -> set[str] | None:
        asks = self.mode == "get" or self.if_exists != "append"
        parts = (part for part in (self.key, self.limit, self.within_days) if part)
        return {name for part in parts for name in part.names} if asks else None

    def question(self, frame: Frame) -> tuple[Question, str]:
        return self._question(frame), self.key.text(frame.scope)

    def _question(self, frame: Frame) -> Question:
        store_id = frame.context.plan.store_ids[self.store]
        if self.mode == "set":
            return Exists(store_id)
        days = self.within_days.value(frame.scope) if self.within_days else None
        if self.operation == "latest":
            return Newest(store_id, days, 1)
        if self.operation == "history":
            return Newest(store_id, days, self.limit.value(frame.scope) if self.limit else None)
        return Statistics(store_id, days, self.field_path)

    @cached_property
    def field_path(self) -> tuple[str, ...]:
        return tuple(self.path.replace("[", ".").replace("]", "").strip(".").split(".")) if self.path else ()

    def run(self, frame: Frame) -> Outcome:
        key = self.key.text(frame.scope)
        return self._set(frame, key) if self.mode == "set" else self._get(frame, key)

    def _set(self, frame: Frame, key: str) -> Outcome:
        value, store_id = self.value.evaluate(frame.scope), frame.context.plan.store_ids[self.store]
        if self.fail_on_null and is_blank(value):
            raise StepFailure("null_value", f"The value for the key {shorten(key)!r} is {describe(value)}.")
        payload = {"key": key, "value": value}
        if self.if_exists != "append" and self._is_taken(frame, key):
            return Outcome(payload, {"skipped": True})
        return Outcome(payload, writes=(Write(store_id, key, value, frame.item_index),))

    def _is_taken(self, frame: Frame, key: str) -> bool:
        """Tell whether the key has entries. Under `ifExists: fail`, that fails the step."""
        store_id = frame.plan.store_ids[self.store]
        is_taken = frame.stores.exists(Exists(store_id), key) or (self.store, key) in _skipped_keys(frame.context)
        if is_taken and self.if_exists == "fail":
            origin = _first_writer(store_id, key, frame)
            raise StepFailure("key_exists", f"The key {shorten(key, 200)!r} already exists in {self.store}. {origin}")
        return is_taken

    def _refuse_missed_write(self, frame: Frame, key: str) -> None:
        """Fail a read that misses a pending write, if a wrong decision or a lost update could come of it."""
        for use in frame.node.flow.reach.uses:
            writes_back = use.acts and use.node.store_written == self.store
            if writes_back or (self.is_total and use.decides):
                raise StepFailure(
                    "pending_not_read",
                    f"This run has a pending write to the key {shorten(key)!r} of {self.store}. {frame.node.name} would"
                    f" miss it, and {use.node.name} uses the answer. {_PENDING_CHOICES}",
                )

    def _get(self, frame: Frame, key: str) -> Outcome:
        question, include_pending = self._question(frame), bool(self.include_pending)
        stores = frame.stores
        if (
            self.include_pending is None
            and not stores.is_confirming
            and stores.buffer.has_pending(question.store_id, key)
        ):
            self._refuse_missed_write(frame, key)
        if isinstance(question, Newest):
            values = frame.stores.newest(question, key, include_pending)
            if self.path:
                values = [self._field(value, key) for value in values]
            if self.operation == "history":
                measure(values)
                return Outcome({"found": bool(values), "value": values})
            return Outcome({"found": bool(values), "value": values[0] if values else None})
        assert isinstance(question, Statistics)
        try:
            tally = frame.stores.tally(question, key, include_pending)
            return Outcome({"found": tally.entries > 0, "value": self._statistic(tally, key)})
        except ArithmeticError as error:
            raise ExpressionError(explain(error)) from None

    def _field(self, value: Any, key: str) -> Any:
        field = find(value, self.field_path, text_indexes=True)
        if field is MISSING:
            try:
                paths.require(value, paths.keys_of(".".join(self.field_path)), "value")
            except ExpressionError as error:
                raise ExpressionError(f"In the entry {shorten(key)!r} of {self.store}, {error}") from None
        return field

    def _statistic(self, tally: Tally, key: str) -> Any:
        if self.operation == "count":
            return tally.entries
        # Ignoring them would make a mistyped path add up to 0.
        if tally.non_numbers:
            what = f"have no number at {self.path}" if self.path else "are not numbers (`path` picks a field)"
            raise ExpressionError(
                f"Cannot take the {self.operation} of {shorten(key)!r} in {self.store}:"
                f" {tally.non_numbers} of its {tally.entries} values {what}. Text does not count as a number"
            )
        if self.operation == "avg":
            return divide(tally.total, tally.numbers) if tally.numbers else None
        return {"sum": tally.total, "min": tally.least, "max": tally.greatest}[self.operation]


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _first_writer(store_id: int, key: str, frame: Frame) -> str:
    """Say who stored the key's oldest entry."""
    # A range and not `=`, as in stores.queries, so that the key's index is used.
    entries = Entry.objects.filter(store=store_id, key__range=(key, key), reverted=False)
    first = entries.order_by("key", "position").values_list("run").first()
    if first is None or first[0] == frame.run.id:
        return "This run has written it before."
    return f"It was stored by run {first[0]}." if first[0] else "It was imported."
