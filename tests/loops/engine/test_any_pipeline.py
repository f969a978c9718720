"""Seeded random pipelines end alike, whether they are tried, run, interrupted, overtaken or retried."""

import itertools
import random

import pytest
from django.db import OperationalError

from common.exceptions import Conflict
from loops.definitions.publishing import publish
from loops.engine import checkpoint, recovery, runner
from loops.models import Lease
from loops.nodes.repeat import passes
from loops.runs.reading import describe_run
from stores.view import StoreView
from tests.loops.nodes.repeat.building import again
from tests.support.pipelines import compute, define, fill, link, node, read, require, run, stored, submit, write

pytestmark = pytest.mark.usefixtures("database")
seeded = pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 12, 54])


class Drawn:
    """Chains of nodes in nested containers. Checks fail on a negative item, until the gate's Store has an entry."""

    def __init__(self, seed, name, goes_on=True):
        self.random, self.numbers, self.name = random.Random(seed), itertools.count(), name
        # Whether a failure may be passed over, after which no retry could make up for it.
        self.goes_on = goes_on
        self.nodes = [compute("data", "{{ upload.payload }}"), node("start", "variable", set={"total": 0, "seen": []})]
        self.edges = [link("upload", "data"), link("data", "start")]
        last = self.chain(None, "start", [], in_loop=False)
        if not goes_on:
            last = self.check("last", None, last, "data.payload | min", in_loop=False)
        self.add(write("vars", "{{ vars }}", "end", None, store=name), last)
        self.add(node("oops", "catch"), None)
        self.add(write("oops", "{{ oops.payload.itemPath }}", "sorry", None, store=f"{name}-log"), "oops")
        stores, commit = [name, f"{name}-log", f"{name}-gate"], self.random.choice(["step", "run"])
        options = {"stores": stores, "commit": commit, "slug": name, "correctable": ["data"]}
        self.definition = define(*self.nodes, edges=self.edges, **options)

    def add(self, made, after, **edge):
        self.nodes.append(made)
        self.edges += [link(after, made["name"], **edge)] if after else []
        return made["name"]

    def chain(self, inside, last, containers, in_loop):
        kinds = ["write", "subtotal", "variable", "count"] + ["check"] * 2 * bool(containers)
        kinds += [] if in_loop else ["loop", "loop"] + ["repeat"] * 3 * (len(containers) < 2)
        item = f"{containers[-1]}.payload.item" if containers else "0"
        for at in range(self.random.randint(2, 3)):
            name = f"n{next(self.numbers)}"
            kind = self.random.choice(kinds if containers or at != 1 else ["loop", "repeat", "repeat"])
            if kind in ("loop", "repeat"):
                last = self.container(kind, name, inside, last, containers)
            elif kind == "check":
                last = self.check(name, inside, last, item, in_loop)
            else:
                last = self.plain(kind, name, inside, last, item)
            if kind in ("loop", "repeat") or (kind == "check" and not in_loop):
                self.failure_branch(last, inside, item)
        return last

    def plain(self, kind, name, inside, last, item):
        if kind == "variable":
            change = [{"set": {"total": f"{{{{ vars.total + {item} }}}}"}}, {"append": {"seen": f"{{{{ {item} }}}}"}}]
            return self.add(node(name, "variable", self.random.choice(change), inside=inside), last)
        if kind == "subtotal":
            return self.add(write(name, "{{ [vars.total, vars.seen] }}", name, inside, store=self.name), last)
        if kind == "count":
            counting = read(name, f"{name}r", inside, store=self.name, operation="count", includePending=True)
            last = self.add(counting, last)
            return self.add(write(name, f"{{{{ {last}.payload.value }}}}", name, inside, store=self.name), last)
        if_exists = self.random.choice(["append", "skip"])
        key, value = f"{name} {{{{ {item} }}}}", f"{{{{ {item} }}}}"
        return self.add(write(key, value, name, inside, store=self.name, ifExists=if_exists), last)

    def container(self, kind, name, inside, last, containers):
        modes = ["stop", "report"] + ["continue"] * (kind == "repeat" and self.goes_on)
        self.add(node(name, kind, source="{{ data.payload }}", onError=self.random.choice(modes), inside=inside), last)
        self.chain(name, None, [*containers, name], kind == "loop")
        return name

    def check(self, name, inside, last, item, in_loop):
        # In one step with its read, so that a retry asks the gate again.
        if not in_loop:
            self.add(node(name, "loop", source=[0], inside=inside), last)
            self.check(f"{name}c", name, None, item, in_loop=True)
            return name
        last = self.add(read("open", f"{name}r", inside, store=f"{self.name}-gate"), last)
        return self.add(require(f"{{{{ {item} > 0 or {last}.payload.found }}}}", name, inside), last)

    def failure_branch(self, source, inside, item):
        edges = [None, {"when": "failure"}, {"when": "always"}] + [{"when": "failure", "recover": True}] * self.goes_on
        if edge := self.random.choice(edges):
            key = "{{ " + " ~ '.' ~ ".join([f"'{source}'", *self.indexes(inside)]) + " }}"
            self.add(write(key, f"{{{{ {item} }}}}", f"{source}f", inside, store=f"{self.name}-log"), source, **edge)

    def indexes(self, inside):
        parent = next((each for each in self.nodes if each["name"] == inside), None)
        return [*self.indexes(parent.get("parent")), f"{inside}.payload.index"] if parent else []


def ending(done, name):
    return [done[key] for key in ("status", "error", "findings", "committed")], stored(name), stored(f"{name}-log")


def items(seed):
    return random.Random(seed).choice([[1, -2, 3], [-1, 2, 2], [1, 2, -3], [-1, -1], [1, 2]])


@pytest.fixture(autouse=True)
def few_passes_are_kept(monkeypatch):
    monkeypatch.setattr(passes, "KEPT_PASSES", 1)


@seeded
def test_a_dry_run_foretells_the_real_one(seed):
    definition = Drawn(seed, "a").definition
    dry, real = run(definition, items(seed), dry_run=True), run(definition, items(seed))
    assert [dry[key] for key in ("status", "error", "findings")] == ending(real, "a")[0][:3]
    for store in ("a", "a-log"):
        assert [(each["key"], each["value"]) for each in dry["writes"] if each["store"] == store] == stored(store)


@seeded
def test_a_run_that_is_lost_at_its_commits_and_loses_its_races_ends_as_one_that_is_left_alone(seed, monkeypatch):
    alone, chance = run(Drawn(seed, "a").definition, items(seed)), random.Random(seed)

    def strike(point):
        if point in ("before_commit", "after_commit") and chance.random() < 0.3:
            raise OperationalError

    monkeypatch.setattr(checkpoint, "fault_point", strike)
    monkeypatch.setattr(StoreView, "is_current", lambda view, revisions: chance.random() < 0.5)
    lost = submit(Drawn(seed, "b").definition, items(seed))
    while not lost.is_finished:
        runner.advance(str(lost.id))
        Lease.objects.update(expires_at=lost.created_at)
        recovery.sweep()
        lost.refresh_from_db()
    assert ending(describe_run(lost), "b") == ending(alone, "a")


@seeded
@pytest.mark.parametrize("corrects", [False, True])
def test_a_retry_is_refused_or_stores_what_a_run_without_the_fault_does(seed, corrects):
    bad, good = [1, -2, 3] if seed % 2 else [-1, 2], [4, 5]
    failed, whole = run(Drawn(seed, "a", goes_on=False).definition, bad), Drawn(seed, "b", goes_on=False).definition
    publish(whole)
    for name in () if corrects else "ab":
        fill(("open", True), store=f"{name}-gate")
    run(whole, good if corrects else bad)
    before = stored("a")
    try:
        assert again(failed, **{"data": good} if corrects else {})["status"] == "completed"
    except Conflict:
        assert failed["status"] == "failed" and failed["committed"] and stored("a") == before
        return
    # Passes that are retried write after those that were not.
    assert sorted(map(repr, stored("a"))) == sorted(map(repr, stored("b")))
    logged = [key for key, _ in stored("a-log")]
    assert len(logged) == len(set(logged)) and dict(stored("b-log")).keys() <= set(logged)
