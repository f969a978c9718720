"""All that is needed of a pass once it has ended."""

from typing import Any

import msgspec

from common.values.codec import fingerprint
from loops.contract.outcome import COMPLETED, FAILED, Error, Finding


class Summary(msgspec.Struct, omit_defaults=True):
    attempts: int = 1
    # The milliseconds that the current attempt had taken when the pass began to wait.
    spent_ms: int = 0
    result: Any = None
    error: Error | None = None
    # The error fails the Repeat whatever its `onError` says.
    is_fatal: bool = False
    # `until` was true.
    breaks: bool = False
    findings: list[Finding] = []
    # Its changes to shared variables.
    assigned: dict[str, Any] = {}
    appended: dict[str, list[Any]] = {}
    # The outputs that `commit: run` holds, each as [node, path, effect].
    effects: list[Any] = []
    acted: bool = False
    # The keys that it read, as `Reads.as_json` gives them.
    reads: dict[str, Any] | None = None

    @property
    def status(self) -> str:
        return FAILED if self.error else COMPLETED

    def changes_variables_like(self, other: "Summary") -> bool:
        return fingerprint([self.assigned, self.appended]) == fingerprint([other.assigned, other.appended])

    def listed(self, index: int, item: Any) -> dict[str, Any]:
        outcome = {"status": self.status, "attempts": self.attempts, "result": self.result, "error": self.error}
        return {"index": index, "item": item, **outcome}
