"""Random pipelines of nested Loops and Repeats: each is drawn as a tree, and then written out as a definition."""

import itertools
import random
from dataclasses import dataclass, field

from tests.support.pipelines import compute, define, link, node, read, require, write


@dataclass
class Block:
    """One or two nodes that do one thing, or a container with its body."""

    name: str
    # "loop" and "repeat" go through the document's items. "add" adds the item to `vars.total`, and "append" appends it
    # to `vars.seen`. "subtotal" stores both variables, "count" stores how often it has stored, and "write" stores the
    # item. "check" fails on a negative item and "check all" on a document that has one, until the gate is opened.
    kind: str
    # A container's `onError`, or a write's `ifExists`.
    mode: str | None = None
    body: list["Block"] = field(default_factory=list)
    # The options of an edge to a node that writes to the log Store.
    log_edge: dict | None = None


class RandomPipeline:
    """A tree of blocks. Unless it `recovers`, every failure fails the run, and a negative item always leads to one."""

    def __init__(self, seed, recovers=True):
        self._random, self._numbers, self._recovers = random.Random(seed), itertools.count(), recovers
        self.blocks = self._draw_body(depth=0, in_loop=False)
        self.blocks += [] if recovers else [Block("last", "check all")]
        self.blocks.append(Block("end", "subtotal"))
        self.commit = self._random.choice(["step", "run"])

    def definition(self, slug):
        """Write the pipeline out. Its Stores are `slug`, `slug-log` and `slug-gate`."""
        writer = _DefinitionWriter(slug)
        writer.add(compute("data", "{{ upload.payload }}"), "upload")
        writer.add(node("start", "variable", set={"total": 0, "seen": []}), "data")
        writer.add_body(self.blocks, "start", [], in_loop=False)
        writer.add(node("oops", "catch"), None)
        writer.add(write("oops", "{{ oops.payload.itemPath }}", "sorry", None, store=f"{slug}-log"), "oops")
        options = {"stores": [slug, f"{slug}-log", f"{slug}-gate"], "commit": self.commit, "correctable": ["data"]}
        return define(*writer.nodes, edges=writer.edges, slug=slug, **options)

    def _draw_body(self, depth, in_loop):
        kinds = ["write", "subtotal", "variable", "count"] + ["check"] * 2 * bool(depth)
        kinds += [] if in_loop else ["loop", "loop"] + ["repeat"] * 3 * (depth < 2)
        # The second block at the top level is always a container.
        return [
            self._draw_block(kinds if depth or place != 1 else ["loop", "repeat", "repeat"], depth, in_loop)
            for place in range(self._random.randint(2, 3))
        ]

    def _draw_block(self, kinds, depth, in_loop):
        choose = self._random.choice
        block = Block(f"n{next(self._numbers)}", choose(kinds))
        if block.kind in ("loop", "repeat"):
            block.mode = choose(["stop", "report"] + ["continue"] * (block.kind == "repeat" and self._recovers))
            block.body = self._draw_body(depth + 1, block.kind == "loop")
        elif block.kind == "variable":
            block.kind = choose(["add", "append"])
        elif block.kind == "write":
            block.mode = choose(["append", "skip"])
        if block.body or (block.kind == "check" and not in_loop):
            edges = [None, {"when": "failure"}, {"when": "always"}]
            block.log_edge = choose(edges + [{"when": "failure", "recover": True}] * self._recovers)
        return block


class _DefinitionWriter:
    """Turns blocks into nodes and edges. Its methods return the name of the node that the next one follows."""

    def __init__(self, store):
        self.store, self.nodes, self.edges = store, [], []

    def add(self, new, after, **edge):
        self.nodes.append(new)
        self.edges += [link(after, new["name"], **edge)] if after else []
        return new["name"]

    def add_body(self, blocks, last, containers, in_loop):
        inside = containers[-1] if containers else None
        item = f"{inside}.payload.item" if inside else "0"
        for block in blocks:
            if block.body:
                container = node(block.name, block.kind, source="{{ data.payload }}", onError=block.mode, inside=inside)
                last = self.add(container, last)
                self.add_body(block.body, None, [*containers, block.name], block.kind == "loop")
            elif block.kind in ("check", "check all"):
                number = item if block.kind == "check" else "data.payload | min"
                last = self._add_check(block.name, inside, last, number, in_loop)
            else:
                last = self._add_plain(block, inside, last, item)
            if block.log_edge:
                key = " ~ '.' ~ ".join([f"'{block.name}'", *(f"{name}.payload.index" for name in containers)])
                log = write(_template(key), _template(item), f"{block.name}f", inside, store=f"{self.store}-log")
                self.add(log, last, **block.log_edge)

    def _add_plain(self, block, inside, last, item):
        name = block.name
        if block.kind == "add":
            return self.add(
                node(name, "variable", set={"total": _template(f"vars.total + {item}")}, inside=inside), last
            )
        if block.kind == "append":
            return self.add(node(name, "variable", append={"seen": _template(item)}, inside=inside), last)
        if block.kind == "subtotal":
            return self.add(write(name, "{{ [vars.total, vars.seen] }}", name, inside, store=self.store), last)
        if block.kind == "count":
            last = self.add(read(name, f"{name}r", inside, self.store, operation="count", includePending=True), last)
            return self.add(write(name, _template(f"{last}.payload.value"), name, inside, store=self.store), last)
        value = _template(item)
        return self.add(write(f"{name} {value}", value, name, inside, store=self.store, ifExists=block.mode), last)

    def _add_check(self, name, inside, last, number, in_loop):
        if not in_loop:
            # A Loop makes one step of the check and its read, so that a retry reads the gate again.
            self.add(node(name, "loop", source=[0], inside=inside), last)
            self._add_check(f"{name}c", name, None, number, in_loop=True)
            return name
        last = self.add(read("open", f"{name}r", inside, store=f"{self.store}-gate"), last)
        return self.add(require(_template(f"{number} > 0 or {last}.payload.found"), name, inside), last)


def _template(expression):
    return "{{ " + expression + " }}"
