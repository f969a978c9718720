"""The workload of the upload benchmarks: an invoice whose lines are each transformed, checked twice and stored."""

from decimal import Decimal

from common.values.codec import encode
from tests.support.pipelines import compute, define, loop, node, read, write


def invoice(lines):
    items = []
    for index in range(lines):
        quantity, price = 1 + index % 12, Decimal(199 + index * 53 % 9_000).scaleb(-2)
        described = {"sku": f" art-{index:06} ", "description": f"Spare part no. {index}, zinc-plated"}
        items.append(described | {"quantity": quantity, "unitPrice": price, "amount": quantity * price})
    return encode({"number": "INV-1001", "lineItems": items})


def body(reads=False):
    line = {
        "sku": "{{ loop.payload.item.sku | trim | upper }}",
        "description": "{{ loop.payload.item.description }}",
        "total": "{{ loop.payload.item.quantity * loop.payload.item.unitPrice }}",
    }
    rules = [
        {"check": "{{ loop.payload.item.quantity > 0 }}", "field": "quantity"},
        {
            "check": "{{ line.payload.total == loop.payload.item.amount }}",
            "message": "Expected {{ line.payload.total }}",
        },
    ]
    return [
        compute("line", line, "loop"),
        *([read("{{ line.payload.sku }}", includePending=False)] if reads else []),
        node("check", "validation", inside="loop", rules=rules),
        write("{{ line.payload.sku }}", "{{ line.payload }}"),
    ]


def pipeline(reads=False):
    """Define the workload's pipeline. With `reads`, each line also reads the latest entry of its key."""
    nodes = [node("extract", "extract"), loop("{{ extract.payload.lineItems }}"), *body(reads)]
    return define(*nodes, slug="reading" if reads else "plain")
