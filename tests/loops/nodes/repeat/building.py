from loops.runs.reading import describe_run
from loops.runs.retrying import retry
from loops.runs.starting import run_inline
from tests.support.pipelines import compute, loop, node, read, require, row, step, write

EACH = "{{ each.payload.item }}"
INDEX = "{{ each.payload.index }}"
ECHO = compute("echo", EACH, "each")


def repeat(name="each", inside=None, **config):
    modes = {"source", "times", "store", "until"}
    return node(
        name, "repeat", config if modes & config.keys() else {"source": "{{ upload.payload }}", **config}, inside=inside
    )


def save(value=EACH, name="save", inside="each", key="k", **config):
    return write(key, value, name, inside, **config)


def call(receiver, name="call", inside="each", **config):
    return node(name, "http", inside=inside, url=f"{receiver.url}/{INDEX}", **config)


def passes(done, field, name="each"):
    return [each[field] for each in step(done, name)["payload"]["passes"]]


def paths(receiver):
    return [request.path for request in receiver.requests]


def gate(passes_anyway):
    """One step that fails until the Store `allowed` has an entry."""
    return [
        loop([0], inside="each"),
        read(store="allowed"),
        require(f"{{{{ {passes_anyway} or read.payload.found }}}}"),
    ]


def again(done, **corrections):
    return describe_run(run_inline(retry(row(done), None, corrections, inline=True)))
