"""A Loop ends the same whether its compiled body or the walker runs its items."""

import random
from decimal import Decimal

import pytest

from common.values.codec import encode
from loops.engine.passes import buffered
from loops.nodes.loop import compiled
from tests.support.pipelines import compute, define, loop, node, read, require, run, step, stored, write

pytestmark = pytest.mark.usefixtures("database")
SKU, AMOUNT = "{{ loop.payload.item.sku }}", "{{ loop.payload.item.amount }}"
UNUSUAL_ITEMS = [{"sku": "x", "amount": -1}, {"sku": None, "amount": 1}, {"sku": "a", "amount": " "}, {"sku": "b"}, 7]


def random_node(chance, name, previous, store):
    value = chance.choice(
        [AMOUNT, f"{{{{ {previous}.payload }}}}", f"{{{{ [{previous}.success, loop.payload.isLast] }}}}"]
    )
    rule = {"check": "{{ loop.payload.item.amount > 0 }}", "severity": chance.choice(["error", "warning"])}
    return chance.choice(
        [
            compute(
                name, {"at": "{{ loop.payload.index }}", "of": "{{ upload.payload | length }}", "v": value}, "loop"
            ),
            compute(name, "{{ loop.payload.item.amount * loop.metadata.itemCount }}", "loop"),
            node(name, "validation", inside="loop", rules=[rule]),
            node(name, "validation", inside="loop", rules=[rule | {"if": "{{ loop.payload.item.sku != 'x' }}"}]),
            node(name, "validation", inside="loop", schema={"type": "number"}, value=AMOUNT),
            require("{{ loop.payload.item.amount != -1 or loop.payload.item.sku }}", name),
            write(f"{SKU}-k", value, name, store=store),
            write(SKU, AMOUNT, name, store=store, failOnNull=True),
            write(SKU, value, name, store=store, ifExists=chance.choice(["skip", "fail"])),
            read(SKU, name, store=store, operation="count", includePending=True),
        ]
    )


def ending(seed, store):
    chance, body = random.Random(seed), []
    for name in "pqrs"[: chance.randint(2, 4)]:
        body.append(random_node(chance, name, body[-1]["name"] if body else "upload", store))
    items = [{"sku": sku, "amount": chance.choice([2, Decimal("1.50")])} for sku in "abcd"]
    if chance.random() < 0.7:
        items.insert(chance.randint(0, 4), chance.choice(UNUSUAL_ITEMS))
    definition = define(loop(onError=chance.choice(["stop", "report"])), *body, slug=store, stores=[store])
    done = run(definition, items, dry_run=chance.random() < 0.2)
    results = [done.get(key) for key in ("status", "error", "findings", "committed", "writes")]
    return encode([results, step(done, "loop")["payload"], stored(store)]).decode().replace(store, "STORE")


@pytest.mark.parametrize("first_seed", [0, 20])
def test_random_bodies_end_alike(first_seed, monkeypatch):
    seeds = range(first_seed, first_seed + 20)
    endings = [ending(seed, f"compiled{seed}") for seed in seeds]
    monkeypatch.setattr(compiled, "compile_body", lambda node, plan: None)
    assert endings == [ending(seed, f"walked{seed}") for seed in seeds]
    assert 3 < sum('"completed"' in each for each in endings) < 17


def test_the_walker_takes_over_at_the_first_unusual_item(monkeypatch):
    walked, walk = [], buffered.walk
    monkeypatch.setattr(
        buffered, "walk", lambda graph, frame, log: walked.append(*frame.path) or walk(graph, frame, log)
    )
    check = require("{{ loop.payload.item > 0 }}", severity="warning")
    done = run(define(loop(), write(), check), [1, 2, -3, 4])
    assert (walked, done["status"], [value for _, value in stored()]) == ([2, 3], "completed", [1, 2, -3, 4])
