from datetime import datetime, timedelta
from typing import Any

from pydantic import Field

from loops.engine import clock
from loops.engine.frame import Frame
from loops.engine.outcome import WAITING, Outcome
from loops.expressions.errors import ExpressionError
from loops.expressions.operators import require_number
from loops.expressions.values import is_constant
from loops.nodes.base import NodeType
from loops.nodes.fields import Expression
from stores.values.codec import describe
from stores.values.times import timestamp

_MAX_YEARS = 10
MAX_SECONDS = _MAX_YEARS * 366 * 24 * 3600


def _duration(seconds: Any) -> timedelta:
    if not 0 <= require_number(seconds, "A delay") <= MAX_SECONDS:
        raise ExpressionError(f"A delay lasts from 0 seconds to {_MAX_YEARS} years, but this is {describe(seconds)}")
    return timedelta(milliseconds=int(seconds * 1000))


class Seconds(Expression):
    def prepare(self, source: Any) -> Any:
        if is_constant(source):
            _duration(source)
        return source.strip() if isinstance(source, str) else source


class Delay(NodeType):
    """Waits, without holding a worker."""

    type_name = "delay"
    is_barrier = True
    loop_advice = "A Loop cannot wait while it holds its writes. Put it before or after the Loop, or use a Repeat."

    seconds: Seconds = Field(description="How long to wait: a number, or an expression that gives one.")

    def run(self, frame: Frame) -> Outcome:
        duration = _duration(self.seconds.evaluate(frame.scope))
        if frame.run.dry_run:
            return Outcome()
        return self.resume(frame, timestamp(clock.now() + duration))

    def resume(self, frame: Frame, state: Any) -> Outcome:
        until, metadata = datetime.fromisoformat(state), {"until": state}
        if clock.now() >= until:
            return Outcome(None, metadata)
        return Outcome(None, metadata, WAITING, state=state, wake_at=until)
