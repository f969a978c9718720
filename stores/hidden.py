"""Hides a run's own later writes from a read that is evaluated again, so that it sees only what others have changed."""

from typing import Any, NamedTuple
from uuid import UUID


class PositionRange(NamedTuple):
    """A range of positions in a Store, both ends included. If `last` is None, it is open-ended."""

    store_id: int
    first: int
    last: int | None


class Hidden(NamedTuple):
    """The entries that a read must not see: those of `run` within `ranges`, and all those of `started_runs`."""

    run: UUID | None = None
    ranges: tuple[PositionRange, ...] = ()
    started_runs: tuple[UUID, ...] = ()

    def plus(self, other: "Hidden") -> "Hidden":
        """Return the union of both sets of hidden entries."""
        return Hidden(self.run or other.run, self.ranges + other.ranges, self.started_runs + other.started_runs)

    def sql_condition(self) -> str:
        """Build the SQL condition for a visible row of `stores_entry`. It takes its values from `parameters`."""
        if not (self.ranges or self.started_runs):
            return "true"
        own = "run = %(own_run)s AND position <@ ANY(%(ranges)s::int8range[])"
        return f"({own} OR run = ANY(%(started_runs)s::uuid[])) IS NOT TRUE"

    def parameters(self, store_id: int) -> dict[str, Any]:
        """Return the SQL parameters that `sql_condition` needs for one Store."""
        ranges = [f"[{each.first},{each.last or ''}]" for each in self.ranges if each.store_id == store_id]
        return {"own_run": self.run, "ranges": ranges, "started_runs": list(self.started_runs)}


NOTHING = Hidden()
