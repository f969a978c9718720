"""Seeded random pipelines, whose Stores change while they wait for a review."""

import itertools
import random

import pytest

from tests.promises.building import ASK, check, look, save
from tests.support.pipelines import define, link, node

KEYS = "abc"
SEEDS = 10


class Drawn:
    """Reads, checks, variables and writes in nested containers, with one review among the top-level nodes."""

    def __init__(self, seed, name, writes_early):
        self.random, self.numbers, self.name = random.Random(seed), itertools.count(), name
        self.nodes, self.edges = [node("start", "variable", set={"total": 0})], [link("upload", "start")]
        last = self.chain(None, "start", 0, writes_early)
        last = self.chain(None, self.add(ASK, last), 0, True)
        self.add(save("{{ vars.total }}", "end", store=f"{name}-out"), last)
        commit = "step" if writes_early else self.random.choice(["step", "run"])
        stores = [f"{name}-in", f"{name}-out"]
        self.definition = define(*self.nodes, edges=self.edges, stores=stores, slug=name, commit=commit)

    def add(self, made, after):
        self.nodes.append(made)
        self.edges += [link(after, made["name"])] if after else []
        return made["name"]

    def chain(self, inside, last, depth, writes, in_loop=False):
        kinds = ["add", "add", "check"] + ["write", "copy", "count"] * writes
        kinds += [] if in_loop else ["loop"] + ["repeat"] * 2 * (depth < 2)
        for _ in range(self.random.randint(1, 3)):
            kind, name = self.random.choice(kinds), f"n{next(self.numbers)}"
            if kind in ("loop", "repeat"):
                last = self.add(node(name, kind, source=list(KEYS), inside=inside), last)
                self.chain(name, None, depth + 1, writes, kind == "loop")
            else:
                last = self.plain(kind, name, inside, last)
        return last

    def plain(self, kind, name, inside, last):
        out = f"{self.name}-out"
        if kind == "write":
            return self.add(save(self.random.choice([1, "{{ vars.total }}"]), name, inside, out), last)
        key = f"{{{{ {inside}.payload.item }}}}" if inside else self.random.choice(KEYS)
        reader = look(f"{name}r", f"{self.name}-in", inside, key, operation="sum")
        if kind == "count":
            reader = look(f"{name}r", out, inside, operation="count", includePending=True)
        last, answer = self.add(reader, last), f"{name}r.payload.value"
        if kind == "add":
            return self.add(
                node(name, "variable", set={"total": f"{{{{ vars.total + {answer} }}}}"}, inside=inside), last
            )
        if kind == "check":
            return self.add(check(f"{answer} < 5", name, inside), last)
        return self.add(save(f"{{{{ {answer} }}}}", name, inside, out), last)


def endings(desk, seed, writes_early):
    """Give how a run ends if the change comes during its review, and how it does if the change comes first."""
    chance = random.Random(seed)
    key, amount = chance.choice(KEYS), chance.choice([0, 1, 1, 9])
    waiting = desk.run(Drawn(seed, "a", writes_early).definition)
    stored_early = desk.values("a-out")
    for name in "ab":
        desk.add(f"{name}-in", key, amount)
    later = desk.run(Drawn(seed, "b", writes_early).definition)
    return desk.approve(waiting), desk.approve(later) if later["status"] == "waiting" else later, stored_early


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_run_that_has_stored_nothing_ends_as_if_the_change_had_come_first(desk, seed):
    done, expected, _ = endings(desk, seed, writes_early=False)
    assert (done["status"], done["error"], desk.values("a-out")) == (
        expected["status"],
        expected["error"],
        desk.values("b-out"),
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_run_that_has_stored_something_ends_likewise_or_stores_no_more(desk, seed):
    done, expected, stored_early = endings(desk, seed, writes_early=True)
    still_holds = desk.values("b-out")[: len(stored_early)] == stored_early and desk.reviews(expected)
    if still_holds:
        assert (done["error"], desk.values("a-out")) == (expected["error"], desk.values("b-out"))
    else:
        assert (done["status"], desk.values("a-out")) == ("failed", stored_early)
        assert (desk.retry(done)["status"], desk.values("a-out")) == ("failed", stored_early)
