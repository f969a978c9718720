from tests.support.pipelines import compute, node, step, write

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
