"""The admin in this process, and the invoices that its tests look at."""

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client

from common.values.codec import decode, encode
from ingest.uploads import accept, new_document
from lineloop.accounts.roles import user_in_role
from loops.definitions.publishing import publish
from loops.runs.starting import run_inline
from tests.support.pipelines import define, load_definition, loop, node, require, write

EXAMPLES = settings.BASE_DIR / "examples"


def staff(role, name=None):
    """A client that is logged in with this role."""
    user = user_in_role(name or role, role)
    User.objects.filter(pk=user.pk).update(is_staff=True)
    client = Client()
    client.force_login(user)
    client.user = user
    return client


def invoice_pipeline(**loop_config):
    definition = load_definition((EXAMPLES / "invoices.yaml").read_text())
    next(node for node in definition["nodes"] if node["type"] == "loop")["config"] |= loop_config
    return definition


def batched_pipeline(size):
    """The invoice pipeline with its Loop inside a Repeat. Both go on after a bad line."""
    definition = invoice_pipeline(source="{{ batches.payload.item }}", onError="report")
    batches = node("batches", "repeat", source="{{ extract.payload.lineItems }}", batchSize=size, onError="report")
    definition["nodes"][2]["parent"] = "batches"
    definition["nodes"].insert(2, batches)
    definition["edges"][1]["to"] = "batches"
    return definition


def invoice(lines=4, bad=()):
    """Each line comes to 12.30. The bad ones, counted from 1, say 13.20."""
    rows = [
        f'{{"sku":"sku-{line}","description":"Envelopes, size {line}","quantity":3,"unitPrice":4.10,'
        f'"amount":{"13.20" if line in bad else "12.30"}}}'
        for line in range(1, lines + 1)
    ]
    return decode(f'{{"number":"007","issueDate":"2026-03-02","currency":"EUR","lineItems":[{",".join(rows)}]}}')


def uploaded(definition, document, user=None, name="invoice.json", **options):
    """The run, at its end or its first wait."""
    content = document if isinstance(document, bytes) else encode(document)
    pipeline = publish(definition).version.pipeline
    return run_inline(accept(pipeline, new_document(content, name), user, inline=True, **options).run)


def run_url(run, rest="change/"):
    return f"/admin/loops/run/{run.pk}/{rest}"


def send_sheet(client, url, cells=None, *, removed=(), added=None, **more):
    """Opens a page with a sheet, and sends it as its script would. A cell is its text, or its text and its kind."""
    basis = client.get(url).context["form"].fingerprint
    typed = {
        name: {"text": cell} if isinstance(cell, str) else {"text": cell[0], "kind": cell[1]}
        for name, cell in (cells or {}).items()
    }
    changes = encode({"cells": typed, "removed": removed, "added": added or {}}).decode()
    return client.post(url, {"basis": basis, "changes": changes, **more})


def reviewed_pipeline(**config):
    """Warns of the lines that do not add up, asks a person, and stores the lines as they were approved."""
    adds_up = "{{ loop.payload.item.quantity * loop.payload.item.unitPrice == loop.payload.item.amount }}"
    return define(
        node("extract", "extract"),
        loop("{{ extract.payload.lineItems }}"),
        require(adds_up, field="amount", severity="warning", message="The amount is not quantity times price"),
        node("review", "review", value="{{ extract.payload }}", instructions="Compare with the original.", **config),
        loop("{{ review.payload.lineItems }}", "lines"),
        write("{{ lines.payload.item.sku }}", "{{ lines.payload.item.amount }}", inside="lines"),
    )
