"""Builds the usual invoice from a calculation and the header fields, and notes where each value stands."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from common.values.arithmetic import round_half_up
from ingest.readers.invoices.builders import build_adjustment, build_invoice, build_line_item, build_party
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.header.fields import Fields, Found
from ingest.readers.pages.invoice.proof.calculations import Adjustment, Calculation
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.sums import SumValue
from ingest.readers.pages.invoice.table.lines import Line
from ingest.readers.pages.invoice.table.pricing import Pricing
from ingest.readers.pages.layout import Cell
from ingest.readers.pages.words import Box
from loops.invoices.figures import add_up

_TEXT_FIELDS = ("number", "issueDate", "dueDate", "currency", "orderNumber", "precedingInvoice", "paymentReference")
_LINE_TEXTS = {"id": Role.POSITION, "sku": Role.SKU, "description": Role.DESCRIPTION, "unit": Role.UNIT}


class Assembly:
    """Builds one invoice. Afterwards, `places` has the page and the box of each value, by its path."""

    def __init__(self, calculation: Calculation, kind: str) -> None:
        self.calculation, self.kind = calculation, kind
        self.places: dict[str, dict[str, Any]] = {}
        # A credit note states what is credited as positive amounts, like an electronic one. Its `sign` is -1.
        self.sign = -1 if kind == "creditNote" and calculation.total < 0 else 1

    def build(self, fields: Fields, accounts: Sequence[Found], sums: dict[str, SumValue | None]) -> dict[str, Any]:
        for path, found in [*fields.found.items(), *(("payeeAccount", each) for each in accounts[:1])]:
            self._place(path, [found.place])
        calculation = self.calculation
        return build_invoice(
            self.kind,
            [each.value for each in accounts],
            **{key: fields.value(key) for key in _TEXT_FIELDS},
            **{key: each and self._amount(key, each.value, each.figure) for key, each in sums.items()},
            seller=build_party(fields.value("seller.name"), [fields.value("seller.taxId")]),
            buyer=build_party(fields.value("buyer.name"), [fields.value("buyer.taxId")]),
            adjustments=[
                self._adjustment(f"adjustments.{index}", each) for index, each in enumerate(calculation.adjustments)
            ],
            taxes=self._taxes(),
            lineItems=[self._line(f"lineItems.{index}", line) for index, line in enumerate(calculation.lines)],
        )

    def _adjustment(self, path: str, adjustment: Adjustment) -> dict[str, Any]:
        stated = adjustment.stated
        amount = self._amount(f"{path}.amount", adjustment.amount, stated.figure)
        return build_adjustment(amount, reason=" ".join(stated.label.text.split()).strip(" :"))

    def _taxes(self) -> list[dict[str, Any]]:
        rows = [row for row in self.calculation.totals.taxes if row.amount or row.base]
        # The rows keep their signs among each other, and together take that of the total.
        printed = add_up(figure.value for row in rows if (figure := row.base or row.amount))
        sign = -1 if printed * self.calculation.total < 0 else 1
        return [
            {
                "rate": self._number(f"taxes.{index}.rate", row.rate),
                "base": row.base and self._amount(f"taxes.{index}.base", sign * row.base.value, row.base),
                "amount": row.amount and self._amount(f"taxes.{index}.amount", sign * row.amount.value, row.amount),
            }
            for index, row in enumerate(rows)
        ]

    def _line(self, path: str, line: Line) -> dict[str, Any]:
        amount = self._amount(f"{path}.amount", line.amount, line.figure)
        if line.pricing:
            factors = self._factors(path, line.pricing, amount)
        else:
            printed = {"quantity": line.printed.quantities, "unitPrice": line.printed.prices}
            factors = {key: self._number(f"{path}.{key}", each[0]) for key, each in printed.items() if each}
        texts = {key: self._text(f"{path}.{key}", line.text(role)) for key, role in _LINE_TEXTS.items()}
        rate = line.rate and self._number(f"{path}.taxRate", line.rate)
        return build_line_item(**texts, **factors, taxRate=rate, amount=amount)

    def _factors(self, path: str, pricing: Pricing, amount: Decimal) -> dict[str, Any]:
        """Return a line's quantity and price, with signs that give the amount's."""
        quantity, price = abs(pricing.quantity.value), abs(pricing.price.value)
        if amount < 0:
            # Returned goods have a negative quantity, and a discount has a negative price.
            quantity, price = (-quantity, price) if pricing.quantity.value * self.sign < 0 else (quantity, -price)
        goods = round_half_up(quantity * price / pricing.base_quantity, 2)
        return {
            "quantity": pricing.quantity.figure and self._number(f"{path}.quantity", pricing.quantity.figure, quantity),
            "unitPrice": pricing.price.figure and self._number(f"{path}.unitPrice", pricing.price.figure, price),
            "baseQuantity": pricing.base_quantity if pricing.base_quantity != 1 else None,
            "adjustment": amount - goods if pricing.has_adjustment else None,
        }

    def _amount(self, path: str, value: Decimal, figure: Figure | None) -> Decimal:
        self._place(path, [figure.place] if figure else [])
        return value * self.sign if value else abs(value)

    def _number(self, path: str, figure: Figure, value: Decimal | None = None) -> Decimal:
        self._place(path, [figure.place])
        return figure.value if value is None else value

    def _text(self, path: str, cells: Sequence[Cell]) -> str | None:
        self._place(path, cells)
        return " ".join(cell.text for cell in cells) or None

    def _place(self, path: str, cells: Sequence[Cell]) -> None:
        if words := [word for cell in cells if cell.page == cells[0].page for word in cell.words]:
            box = Box.around(word.shown_at for word in words)
            self.places[path] = {"page": cells[0].page, "box": [Decimal(f"{edge:.4f}") for edge in box]}
