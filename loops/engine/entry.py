"""A step while its run is being walked."""

from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from loops.contract.graph import GraphNode
from loops.contract.outcome import FAILED, WAITING, Outcome
from stores.reads import Reads


@dataclass(slots=True, eq=False)
class Entry:
    """A step that this walk has performed or recalled."""

    node: GraphNode
    outcome: Outcome
    started_at: datetime
    finished_at: datetime
    after_failure: bool = False
    reads: Reads = field(default_factory=Reads)
    # Its row. Saving the entry again replaces that.
    step_id: int | None = None
    is_saved: bool = False
    # An earlier step has a new result since this one was evaluated.
    is_outdated: bool = False
    # A key that it read has changed since.
    has_stale_reads: bool = False

    @property
    def needs_recheck(self) -> bool:
        return self.is_outdated or self.has_stale_reads

    @property
    def has_effects(self) -> bool:
        """Whether it has writes or an effect that are not committed yet."""
        return bool(self.outcome.writes) or self.outcome.effect is not None

    @property
    def ends_its_walk(self) -> bool:
        return self.outcome.status == FAILED and not self.node.recovers

    @property
    def is_final(self) -> bool:
        """Whether it has done something that running it again would repeat, such as a write, a call or a wait."""
        return self.node.action.is_final(self.node, self.outcome)

    @property
    def advances_run(self) -> bool:
        """Whether its effects would carry the run forward. Asking a reviewer does not, nor does reporting a failure."""
        return not self.after_failure and (self.outcome.status != WAITING or self.outcome.acted)

    def released(self) -> Outcome:
        """Its outcome as it is once its writes and its effect have been committed."""
        outcome = self.outcome
        # The effects of a failed step are those of a Repeat's failure branches.
        acted = outcome.acted or outcome.status not in (WAITING, FAILED)
        committed = outcome.committed + len(outcome.writes)
        return msgspec.structs.replace(outcome, writes=(), effect=None, acted=acted, committed=committed)
