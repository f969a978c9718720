"""Top-level nodes for pipelines that guard a budget of 100, or ask whether a vendor may be paid."""

from django.db import connection

from tests.support.pipelines import define, node, read, require, write
from tests.support.receivers import Reply

AMOUNT = "{{ upload.payload }}"


def check(condition, name="check", inside=None, **rule):
    return require(f"{{{{ {condition} }}}}", name, inside, **rule)


def save(value=AMOUNT, name="save", inside=None, store="main", key="k", **config):
    return write(key, value, name, inside, store, **config)


def look(name, store="main", inside=None, key="k", **config):
    return read(key, name, inside, store, **config)


def review(value=AMOUNT, name="review", **config):
    return node(name, "review", {"value": value} | {key.rstrip("_"): each for key, each in config.items()})


def calling(receiver, meanwhile):
    """An http node, during whose first call somebody else does something."""

    def reply(request, socket):
        meanwhile()
        connection.close()
        return Reply()

    receiver.replies = [reply, Reply()]
    return node("call", "http", url=receiver.url)


def pipeline(*nodes, **options):
    return define(*nodes, stores=["main", "log", "vendors"], **options)


SPENT = look("spent", operation="sum")
FITS = check("spent.payload.value + upload.payload <= 100", "fits")
VENDOR = look("vendor", "vendors")
ACTIVE = check("vendor.payload.value == 'active'", "active")
ASK = review(editable=False)


def budget(*between, **options):
    return pipeline(SPENT, FITS, *between, save(name="book"), **options)
