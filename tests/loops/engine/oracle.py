"""What the manual says that a random pipeline stores, and when its retry is refused. It uses none of the product.

It handles pipelines that do not recover from failures. A retry is modelled as a second walk from the start, in which
no step writes that has written before.
"""

from typing import Any, NamedTuple

from tests.loops.engine.random_pipelines import Block

CHANGES = {"add": {"total"}, "append": {"seen"}}
READS = {"add": {"total"}, "subtotal": {"total", "seen"}}


class Write(NamedTuple):
    block: Block
    # The indexes of the passes that it was made in.
    path: tuple[int, ...]
    key: str
    value: Any
    is_log: bool = False
    after_failure: bool = False


class Oracle:
    def __init__(self, pipeline):
        self.pipeline, self.writes = pipeline, []

    def stored(self):
        """Return the entries of the pipeline's Store and of its log, oldest first."""
        return [[(each.key, each.value) for each in self.writes if each.is_log == is_log] for is_log in (False, True)]

    def run(self, items, gate_is_open=False):
        """Run or retry the pipeline, and return its status."""
        self.items, self.gate_is_open, self.variables = items, gate_is_open, {"total": 0, "seen": []}
        # For each Repeat and path: the block that each pass failed at, or None for a pass that completed.
        self.passes = {}
        # The blocks that have written or found their key taken, outside failure branches, each with its path.
        self.acted = []
        self.first_error_path, self.blocks_run = None, 0
        self.failed_block = self._walk(self.pipeline.blocks, (), in_loop=False)
        if not self.failed_block:
            return "completed"
        if self.pipeline.commit == "run":
            self.writes, self.acted = [each for each in self.writes if each.after_failure], []
        self._write(Write(Block("oops", "catch"), (), "oops", list(self.first_error_path), True, True))
        return "failed"

    def refuses_correction(self):
        """Whether a step has written. Failure branches do not count, except an `always` edge's within a Repeat."""
        return bool(self.acted) or any(each.path and each.block.log_edge["when"] == "always" for each in self.writes)

    def refuses_retry(self):
        """Whether passes after a failed one have used a shared variable that it had yet to change."""
        return self._has_broken_total(self.failed_block, ())

    def _has_broken_total(self, repeat, path):
        inside = [block.name for block in _flatten(repeat.body)]
        if not any(block.name in inside and at[: len(path)] == path for block, at in self.acted):
            # All its passes run afresh. That goes for a failed Loop too, which has never written.
            return False
        # The order of the passes does not matter to an array that they only append to.
        ordered, yet_to_change = _variables(repeat.body, READS), set()
        for index, failed in enumerate(self.passes[repeat.name, path]):
            place = repeat.body.index(failed) if failed else len(repeat.body)
            # An inner Repeat that failed has run in part, so it counts on both sides.
            ran = repeat.body[: place + bool(failed and failed.kind == "repeat")]
            if (_variables(ran, READS) | _variables(ran, CHANGES)) & yet_to_change:
                return True
            if failed and self._has_broken_total(failed, (*path, index)):
                return True
            yet_to_change |= _variables(repeat.body[place:], CHANGES) & ordered
        return False

    def _walk(self, blocks, path, in_loop):
        """Run the blocks in order. Return the one that failed, if any."""
        item = self.items[path[-1]] if path else 0
        for block in blocks:
            self.blocks_run += 1
            has_failed = not self._run_block(block, path, item, in_loop)
            if block.log_edge and (has_failed or block.log_edge["when"] == "always"):
                self._write(Write(block, path, ".".join(map(str, [block.name, *path])), item, True, has_failed))
            if has_failed:
                return block
        return None

    def _run_block(self, block, path, item, in_loop):
        """Return whether the block completes."""
        keys, variables = [each.key for each in self.writes if not each.is_log], self.variables
        match block.kind:
            case "loop":
                return self._run_loop(block, path)
            case "repeat":
                return self._run_repeat(block, path)
            case "check" | "check all":
                return self._check(item if block.kind == "check" else min(self.items), path if in_loop else (*path, 0))
            case "add":
                self.variables = variables | {"total": variables["total"] + item}
            case "append":
                self.variables = variables | {"seen": [*variables["seen"], item]}
            case "subtotal":
                self._write(Write(block, path, block.name, [variables["total"], variables["seen"]]))
            case "count":
                self._write(Write(block, path, block.name, keys.count(block.name)))
            case "write" if block.mode == "skip" and f"{block.name} {item}" in keys:
                self.acted.append((block, path))
            case "write":
                self._write(Write(block, path, f"{block.name} {item}", item))
        return True

    def _check(self, number, path):
        holds = number > 0 or self.gate_is_open
        if not holds and self.first_error_path is None:
            self.first_error_path = path
        return holds

    def _run_loop(self, loop, path):
        before = list(self.writes), list(self.acted), self.variables
        if any(self._walk(loop.body, (*path, index), in_loop=True) for index in range(len(self.items))):
            self.writes, self.acted, self.variables = before
            return False
        return True

    def _run_repeat(self, repeat, path):
        failures = self.passes[repeat.name, path] = []
        for index in range(len(self.items)):
            failures.append(self._walk(repeat.body, (*path, index), in_loop=False))
            if failures[-1] and repeat.mode == "stop":
                break
        return not any(failures)

    def _write(self, new):
        if not any((each.block, each.path) == (new.block, new.path) for each in self.writes):
            self.writes.append(new)
        if not new.after_failure:
            self.acted.append((new.block, new.path))


def _flatten(blocks):
    return [each for block in blocks for each in (block, *_flatten(block.body))]


def _variables(blocks, by_kind):
    return {name for block in _flatten(blocks) for name in by_kind.get(block.kind, ())}
