"""The `merge` node: joins the payloads of several branches."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from common.values.codec import kind_of, shorten
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, ReadsPredecessors
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, StepFailure
from loops.expressions.sizes import measure

_MAX_FINDINGS = 100


class Merge(NodeType, ReadsPredecessors, Correctable):
    """Joins the payloads of the predecessors that ran, in the order of their edges."""

    type_name = "merge"
    loop_advice = "Put it after the Loop. In a body, join branches with a transform that uses `default`."

    def run(self, frame: Frame) -> Outcome:
        ran = [name for name in frame.node.predecessors if name in frame.scope]
        named = {name: payload for name in ran if (payload := frame.scope[name]["payload"]) is not None}
        payloads, metadata = list(named.values()), {"merged": list(named)}
        if len(payloads) < 2:
            return Outcome(payloads[0] if payloads else None, metadata)
        measure(payloads)
        if all(type(payload) is dict for payload in payloads):
            merged = _merged(payloads)
            replaced = islice(_replaced_arrays(named, merged), _MAX_FINDINGS)
            findings = [frame.finding("warning", *each) for each in replaced]
            return Outcome(merged, metadata, findings=findings)
        if all(type(payload) is list for payload in payloads):
            return Outcome([item for payload in payloads for item in payload], metadata)
        kinds = ", ".join(f"{name} gave {kind_of(payload)}" for name, payload in named.items())
        raise StepFailure("merge_failed", f"Only objects merge with objects, and arrays with arrays, but {kinds}.")


def _merged(objects: list[dict[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    filtered: list[Any] = []
    for each in objects:
        # A filter's payload is {items}, and the last filter's items must not replace those of the others.
        if _is_filtered(each):
            merged["items"] = filtered = filtered + each["items"]
        else:
            merged |= each
    return merged


def _is_filtered(payload: dict[str, Any]) -> bool:
    return list(payload) == ["items"] and type(payload["items"]) is list


def _replaced_arrays(named: dict[str, dict[str, Any]], merged: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a warning, with its field, for each array that the merge has replaced.

    Joining the arrays instead would double the lines that two branches both carry.
    """
    all_are_filtered = all(_is_filtered(payload) for payload in named.values() if "items" in payload)
    for name, payload in named.items():
        for key, value in payload.items():
            if type(value) is list and value and value != merged[key] and not (key == "items" and all_are_filtered):
                yield f"The array {shorten(key)} of {name} is replaced by a later one. To join arrays, use +.", key
