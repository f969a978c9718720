"""Short ways to write pipelines, run them in this process, and look at what they stored."""

from copy import deepcopy
from functools import cache

from common.sql import query
from common.values.codec import decode, encode
from ingest.uploads import accept, new_document
from loops.definitions import text
from loops.definitions.publishing import check, publish
from loops.engine import queue
from loops.models import Run
from loops.runs.reading import describe_run, describe_step
from loops.runs.starting import run_inline
from stores.imports import import_entries
from stores.models import Store

ITEM = "{{ loop.payload.item }}"


def node(name, kind, config=None, *, inside=None, **more):
    return {"name": name, "type": kind, **({"parent": inside} if inside else {}), "config": (config or {}) | more}


def link(source, target, options=None, **more):
    return {"from": source, "to": target, **(options or {}), **more}


def define(*nodes, edges=None, slug="test", stores=("main",), **options):
    """Adds an upload node. Without `edges`, each node follows the sibling written before it."""
    nodes = [node("upload", "upload"), *nodes]
    if edges is None:
        edges = []
        for index, each in enumerate(nodes):
            siblings = [other for other in nodes[:index] if other.get("parent") == each.get("parent")]
            edges += [link(sibling["name"], each["name"]) for sibling in siblings[-1:]]
    return {"slug": slug, "stores": list(stores), "nodes": nodes, "edges": edges, **options}


def load_definition(source):
    """Return a new copy of a definition in YAML, which is slow to parse and so is parsed only once."""
    return deepcopy(_parse(source))


@cache
def _parse(source):
    return text.load(source.encode())


def loop(source="{{ upload.payload }}", name="loop", inside=None, **config):
    return node(name, "loop", inside=inside, source=source, **config)


def write(key="k", value=ITEM, name="write", inside="loop", store="main", **config):
    return node(name, "store", inside=inside, mode="set", store=store, key=key, value=value, **config)


def read(key="k", name="read", inside="loop", store="main", **config):
    return node(name, "store", inside=inside, mode="get", store=store, key=key, **config)


def require(condition, name="require", inside="loop", **rule):
    return node(name, "validation", inside=inside, rules=[{"check": condition, **rule}])


def compute(name, value, inside=None):
    return node(name, "transform", inside=inside, value=value)


def submit(definition, document, **options):
    """Publishes and uploads. The run is queued, unless `inline` is given."""
    content = document if isinstance(document, bytes) else encode(document)
    return accept(publish(definition).version.pipeline, new_document(content), **options).run


def run(definition, document=None, **options):
    """Runs to the end or the first wait, and returns the run as the API shows it."""
    return describe_run(run_inline(submit(definition, document, inline=True, **options)))


def row(described):
    return Run.objects.get(pk=described["id"])


def reread(described):
    return describe_run(row(described))


def step(described, name):
    return describe_step(row(described), name)


def statuses(described):
    return {each["node"]: each["status"] for each in described["steps"]}


def failure(described):
    assert described["status"] == "failed", described
    return tuple(described["error"][key] for key in ("code", "node", "itemIndex"))


def faults(definition):
    return [(fault["code"], fault.get("node")) for fault in check(definition).faults]


def warnings(definition):
    report = check(definition)
    assert report.faults == []
    return [(warning["code"], warning.get("node")) for warning in report.warnings]


def fill(*pairs, store="main"):
    import_entries(Store.objects.get_or_create(slug=store)[0], [{"key": key, "value": value} for key, value in pairs])


def stored(store="main"):
    """A Store's keys and values, oldest first. It also checks the Store's counter."""
    found = Store.objects.get(slug=store)
    entries = [(entry.key, entry.value) for entry in found.select_entries().order_by("position")]
    # Another process may commit between these three queries.
    assert found.entry_count <= len(entries) <= Store.objects.get(slug=store).entry_count
    return entries


def values(store="main"):
    return [value for _, value in stored(store)]


def work_off(early=False):
    """Does in this thread what a worker would, until no job is due. With `early`, once, also those due later."""
    take = """
        DELETE FROM procrastinate_jobs WHERE id = (
            SELECT id FROM procrastinate_jobs WHERE status = 'todo' AND (scheduled_at IS NULL OR scheduled_at <= now())
            ORDER BY priority DESC, id LIMIT 1
        ) RETURNING task_name, args::text
    """
    if early:
        query("UPDATE procrastinate_jobs SET scheduled_at = NULL")
    while taken := query(take):
        queue.JOBS[taken[0][0]].work(**decode(taken[0][1]))
