from typing import TYPE_CHECKING, Any, ClassVar

from django.db.models import QuerySet

from loops.contract.fields import Expression, Settings
from loops.contract.frame import Frame
from loops.contract.outcome import FAILED, Outcome, RunFailure
from loops.engine import dry_runs
from loops.engine.entry import Entry
from loops.engine.stale import confirm_writes
from loops.expressions.compiler import Path
from stores.questions import Question

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan
    from loops.contract.report import Report
    from loops.models import Event, Run, Step


class NodeType(Settings):
    """A node type. Its fields are its config, and `run` is what it does.

    `run` changes nothing: the engine may call it again after a crash or a lost race. What should last goes into the
    Outcome, and the engine commits that exactly once.
    """

    type_name: ClassVar[str]

    # Only a type without outside effects may set this: a Loop holds its body's work, and may evaluate it twice.
    in_loop: ClassVar[bool] = False
    # Why it cannot stand in a Loop, and where to put it.
    loop_advice: ClassVar[str] = "Put it before or after the Loop."
    in_repeat: ClassVar[bool] = True
    # It may wait or call out, so no write can be held across it.
    is_barrier: ClassVar[bool] = False
    # Its `run` calls another system, so the run commits before it and after it.
    calls_out: ClassVar[bool] = False
    # Its passes make commits of their own.
    commits_as_it_runs: ClassVar[bool] = False
    # Its purpose is to judge the values that it reads.
    is_check: ClassVar[bool] = False
    skipped_in_dry_run: ClassVar[bool] = False
    # A retry may replace its payload, if the pipeline lists it under `correctable`.
    is_correctable: ClassVar[bool] = False
    # It needs no such listing: its payload is the document, or is put before a reviewer.
    is_correctable_by_default: ClassVar[bool] = False
    # Its outcome depends on its expressions alone, so a Loop may run it early to learn which keys will be read.
    is_pure: ClassVar[bool] = False
    # It takes their payloads without naming them.
    reads_predecessors: ClassVar[bool] = False
    starts_pipeline: ClassVar[bool] = False
    catches: ClassVar[bool] = False
    starts_runs: ClassVar[bool] = False
    # After a retry it acts under the same id, so its first act stands.
    acts_once: ClassVar[bool] = False
    is_container: ClassVar[bool] = False
    body_handles_failures: ClassVar[bool] = False

    def run(self, frame: Frame) -> Outcome:
        raise NotImplementedError

    def resume(self, frame: Frame, state: Any) -> Outcome:
        """Goes on after a waiting outcome. It may be called early, and then waits again."""
        raise NotImplementedError

    def check_correction(self, node: "GraphNode", plan: "Plan", before: Any, after: Any) -> None:
        """Raise a `Refusal` if a retry may not replace the payload `before` with `after`."""

    def correct(self, frame: Frame, payload: Any, metadata: dict[str, Any]) -> Outcome:
        return Outcome(payload, metadata)

    @property
    def can_act(self) -> bool:
        """Whether it writes, calls or sends."""
        return self.skipped_in_dry_run or self.store_written() is not None

    def names_needed(self, frame: Frame) -> set[str]:
        """List the names without whose values a dry run cannot `run` it."""
        node = frame.node
        return node.reads_at_start.union(node.predecessors if self.reads_predecessors else ())

    def run_partly(self, frame: Frame) -> Outcome:
        """Do what a dry run can do without the names in `frame.passed_over`."""
        return dry_runs.skip(frame)

    def error_rules(self) -> list[str]:
        """Describe the checks by which it can fail a run, for a dry run that cannot make them."""
        return []

    def is_final(self, node: "GraphNode", outcome: Outcome) -> bool:
        """Whether the step has done something that running it again would repeat."""
        return outcome.acted or (node.is_barrier and outcome.status != FAILED)

    def recheck(self, frame: Frame, earlier: Entry) -> Outcome | None:
        """Give the outcome of a step whose inputs have changed since it ran, or None to run it like a new one."""
        if earlier.outcome.committed:
            return confirm_writes(frame, earlier)
        return earlier.outcome if earlier.is_final else None

    def comparable_writes(self, node: "GraphNode", outcome: Outcome) -> Any:
        """Select the part of an outcome that says what it writes. A record keeps no other copy of that."""
        return [outcome.payload, outcome.metadata or {}]

    def failure_if_skipped(self, run: "Run", node: "GraphNode") -> RunFailure | None:
        """Give the run's failure if a walk may not pass this node by."""
        return None

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        """Say where the value at this place in one of its expressions ends up, for later nodes to read."""
        return [(name, "payload", "passes") if expression.reads_pass else (name,)]

    def has_acted_in_passes(self, run: "Run", node: "GraphNode", path: str) -> bool:
        """Of a container that commits as it runs: whether a pass has written, called or sent so far."""
        return False

    def body_rows(self, run: "Run", node: "GraphNode", path: str) -> list[QuerySet]:
        """Of a container: the rows that belong to its step."""
        return []

    def carry_out(self, run: "Run", node: str, path: str, effect: Any) -> None:
        """Records an outcome's effect in the database, inside its step's transaction."""
        raise NotImplementedError

    def restore(self, run: "Run", compact: Any) -> Any:
        """The payload of an outcome that was recorded in compact form."""
        raise NotImplementedError

    @classmethod
    def on_cancel(cls, run: "Run") -> None:
        """Closes whatever the run's nodes of this type wait for, inside the cancelling transaction."""

    def has_acted(self, run: "Run", node: "GraphNode") -> bool:
        """Whether it has done what a correction must not repeat, in a way that its own step may not show."""
        return False

    def on_retry(self, run: "Run", node: "GraphNode", step: "Step", retry: "Event") -> None:
        """Called for a step that is to run again, inside the retry's transaction."""

    def inspect(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        """Reports the faults and warnings that depend on the rest of the pipeline."""

    def inspect_installation(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        """Like `inspect`, for what depends on the database. It is called only at publishing."""

    def variables_set(self) -> set[str]:
        return set()

    def store_read(self) -> str | None:
        return None

    def store_written(self) -> str | None:
        return None

    def stores_named(self) -> set[str]:
        return {slug for slug in (self.store_read(), self.store_written()) if slug}

    def question_reads(self) -> set[str] | None:
        """If `run` asks a Store about a key: the names that the key is made from."""
        return None

    def question(self, frame: Frame) -> tuple[Question, str]:
        """That question and its key, so that a Loop can ask for all its items at once."""
        raise NotImplementedError

    @classmethod
    def refuse_inside(cls, node: "GraphNode", kind: type["NodeType"]) -> str | None:
        """Of a container: why this node cannot stand in its body."""
        raise NotImplementedError

    def read_pass(self, run: "Run", node: "GraphNode", path: str, compact: Any, index: int) -> dict[str, Any] | None:
        """Of a container: one pass for the item pager, or None if it never ran."""
        return None
