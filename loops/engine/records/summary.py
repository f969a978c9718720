"""What a pass leaves behind."""

from typing import Any

import msgspec

from loops.contract.outcome import COMPLETED, FAILED, Error, Finding


class Summary(msgspec.Struct, omit_defaults=True, gc=False):
    """The result of one pass. `Pass.summary` stores it, so its field names cannot change."""

    attempts: int = 1
    # The milliseconds that the current attempt had taken when the pass began to wait.
    spent_ms: int = 0
    result: Any = None
    error: Error | None = None
    # The error fails the container whatever its `onError` says.
    is_fatal: bool = False
    # `until` was true.
    breaks: bool = False
    findings: list[Finding] = []
    # Its changes to shared variables.
    assigned: dict[str, Any] = {}
    appended: dict[str, list[Any]] = {}
    # Its pending effects, each as [node, path, effect].
    effects: list[Any] = []
    acted: bool = False
    # The keys that it read, as `Reads.as_json` gives them.
    reads: dict[str, Any] | None = None

    @property
    def status(self) -> str:
        return FAILED if self.error else COMPLETED

    def describe(self, index: int, item: Any) -> dict[str, Any]:
        """Build the pass's element of `payload.passes`."""
        outcome = {"status": self.status, "attempts": self.attempts, "result": self.result, "error": self.error}
        return {"index": index, "item": item, **outcome}
