"""Collects the values that a sheet prints into the usual invoice."""

from collections import defaultdict
from typing import Any

from ingest.readers.invoices.builders import build_invoice, build_line_item
from tests.support.invoice_pages.sheet import Sheet


def truth_of(sheet: Sheet, kind: str) -> dict[str, Any]:
    # By the path of their object, such as `seller` or `lineItems.3`. The invoice's own are under "".
    values: dict[str, dict[str, Any]] = defaultdict(dict)
    for text in sheet.texts:
        for path, value in text.cell.states.items():
            parent, _, key = path.rpartition(".")
            values[parent][key] = value

    def array(name: str) -> list[dict[str, Any]]:
        return [values[f"{name}.{index}"] for index in range(sum(path.startswith(f"{name}.") for path in values))]

    return build_invoice(
        kind,
        [values[""].get("payeeAccount")],
        **values[""],
        seller=dict.fromkeys(["name", "taxId"]) | values["seller"],
        buyer=dict.fromkeys(["name", "taxId"]) | values["buyer"],
        adjustments=[dict.fromkeys(["amount", "taxRate", "reason"]) | each for each in array("adjustments")],
        taxes=[dict.fromkeys(["rate", "base", "amount"]) | each for each in array("taxes")],
        lineItems=[build_line_item(**each) for each in array("lineItems")],
    )
