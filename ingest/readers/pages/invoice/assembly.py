"""Builds the usual invoice from a calculation and the header fields, and notes where each value stands."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from common.values.arithmetic import round_half_up
from ingest.readers.invoices.builders import build_adjustment, build_invoice, build_line_item, build_party
from ingest.readers.pages.invoice.calculations import Adjustment, Calculation, possible_totals
from ingest.readers.pages.invoice.fields import Fields, Found
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.lines import Line
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.totals import Stated, TaxRow
from ingest.readers.pages.invoice.vocabulary import Tag
from ingest.readers.pages.layout import Cell
from ingest.readers.pages.words import Box
from loops.invoices.figures import add_up

_TEXT_FIELDS = ("number", "issueDate", "dueDate", "currency", "orderNumber", "precedingInvoice", "paymentReference")
_LINE_TEXTS = {"id": Role.POSITION, "sku": Role.SKU, "description": Role.DESCRIPTION, "unit": Role.UNIT}


class Assembly:
    """An invoice and the places of its values. Where the sums do not hold, it has what the labels say."""

    def __init__(self, calculation: Calculation, kind: str, fields: Fields, accounts: Sequence[Found]) -> None:
        self.calculation, self.totals = calculation, calculation.totals
        self.places: dict[str, dict[str, Any]] = {}
        # A credit note states what is credited as positive amounts, like an electronic one. Its `sign` is -1.
        self.sign = -1 if kind == "creditNote" and calculation.total < 0 else 1
        for path, found in [*fields.found.items(), *(("payeeAccount", each) for each in accounts[:1])]:
            self._place(path, [found.place])
        taxes = [row for row in self.totals.taxes if row.amount or row.base]
        self.invoice = build_invoice(
            kind,
            [each.value for each in accounts],
            **{key: fields.value(key) for key in _TEXT_FIELDS},
            **{
                side: build_party(fields.value(f"{side}.name"), [fields.value(f"{side}.taxId")])
                for side in ("seller", "buyer")
            },
            **self._sums(taxes),
            **self._payment(),
            adjustments=[self._adjustment(f"adjustments.{i}", each) for i, each in enumerate(calculation.adjustments)],
            taxes=[self._tax(f"taxes.{index}", row, taxes) for index, row in enumerate(taxes)],
            lineItems=[self._line(f"lineItems.{index}", line) for index, line in enumerate(calculation.lines)],
        )

    def _sums(self, taxes: list[TaxRow]) -> dict[str, Any]:
        calculation, totals = self.calculation, self.totals
        is_sound = calculation.reaches_total and bool(calculation.lines)
        sums = totals.with_role(Role.NET, Role.SUBTOTAL, Role.TOTAL, Role.GROSS, Role.DISCOUNT)
        total = calculation.total_figure or (None if is_sound else _likeliest_total(calculation))
        others = [each for each in sums if each.figure is not total]
        # Without any tax, a subtotal is net only if nothing says that the prices include tax.
        may_be_net = calculation.tax is not None or not _mentions_tax(calculation)
        net = _equal_to(calculation.net, others if may_be_net else totals.with_role(Role.NET))
        net = net or (None if is_sound else _last(totals.with_role(Role.NET)))
        bases = [row.base for row in taxes if row.base]
        lines_total = _equal_to(calculation.line_sum, others)
        if not is_sound and not lines_total:
            lines_total = _last([each for each in totals.with_role(Role.SUBTOTAL) if each.figure is not net])
        tax = _equal_to(calculation.tax, totals.with_role(Role.TAX)) or _only(
            [row.amount for row in taxes if row.amount]
        )
        values = {
            "lineItemsTotal": self._sum("lineItemsTotal", lines_total),
            "netTotal": self._sum(
                "netTotal", net or (_only(bases) if bases and abs(bases[0].value) == abs(calculation.net) else None)
            ),
            "taxTotal": self._sum("taxTotal", tax),
            "total": self._sum("total", total),
        }
        # These follow from what is printed, without being printed themselves.
        derived = {
            "netTotal": calculation.net
            if bases and abs(add_up(each.value for each in bases)) == abs(calculation.net)
            else None,
            "taxTotal": calculation.tax,
            "total": calculation.total if is_sound else None,
        }
        if (
            calculation.tax is None
            and is_sound
            and (
                _equal_to(calculation.total, totals.with_role(Role.NET))
                or totals.taxes
                and not _mentions_tax(calculation)
            )
        ):
            derived["taxTotal"] = Decimal(0)
        return values | {
            key: self._signed(value) for key, value in derived.items() if values[key] is None and value is not None
        }

    def _payment(self) -> dict[str, Any]:
        calculation, total = self.calculation, self.calculation.total_figure
        due = min(self.totals.with_role(Role.DUE), key=lambda each: abs(each.value), default=None)
        values: dict[str, Any] = {"amountDue": self._sum("amountDue", due and due.figure)}
        rounded = abs(calculation.total + calculation.rounding)
        if calculation.rounding:
            values["rounding"] = self._number(
                "rounding", self.totals.with_role(Role.ROUNDING)[0].figure, self._signed(calculation.rounding)
            )
        # Beside an old balance, a payment is mostly for an earlier invoice.
        if (payments := self.totals.with_role(Role.PAID)) and not self.totals.with_role(Role.OLD_BALANCE):
            withheld = add_up({abs(each.value) for each in self.totals.with_role(Role.WITHHELD)})
            stated = min(add_up({abs(each.value) for each in payments}), abs(total.value) if total else rounded)
            paid = rounded - withheld - abs(due.value) if due and abs(due.value) in calculation.amounts_due else stated
            values["prepaid"] = (
                self._number("prepaid", payments[-1].figure, self._signed(paid.copy_sign(calculation.total)))
                if paid > 0
                else None
            )
        return values

    def _adjustment(self, path: str, adjustment: Adjustment) -> dict[str, Any]:
        stated = adjustment.stated
        reason = re.sub(r"\s+", " ", stated.label.text).strip(" :%(")
        return build_adjustment(
            self._number(f"{path}.amount", stated.figure, self._signed(adjustment.amount)), None, reason
        )

    def _tax(self, path: str, row: TaxRow, rows: list[TaxRow]) -> dict[str, Any]:
        # The rows keep their signs among each other, and together take that of the total.
        printed_sum = add_up((each.base or each.amount or each.rate).value for each in rows)
        sign = -1 if printed_sum * self.calculation.total < 0 else 1
        figures = {"base": row.base, "amount": row.amount}
        values = {
            key: each and self._number(f"{path}.{key}", each, self._signed(sign * each.value))
            for key, each in figures.items()
        }
        return {"rate": self._number(f"{path}.rate", row.rate, row.rate.value), **values}

    def _line(self, path: str, line: Line) -> dict[str, Any]:
        amount = self._signed(line.amount)
        values: dict[str, Any] = {
            key: self._text(f"{path}.{key}", line.text(role)) for key, role in _LINE_TEXTS.items()
        }
        values["amount"] = self._number(f"{path}.amount", line.figure, amount)
        values["taxRate"] = line.tax_rate_figure and self._number(
            f"{path}.taxRate", line.tax_rate_figure, line.tax_rate_figure.value
        )
        if not (pricing := line.pricing):
            printed = {"quantity": line.printed.quantities, "unitPrice": line.printed.prices}
            return build_line_item(
                **values,
                **{key: self._number(f"{path}.{key}", each[0], each[0].value) for key, each in printed.items() if each},
            )
        # The amount's sign goes to the quantity if that is printed with one, or else to the price.
        is_returned = amount < 0 and pricing.quantity.value * self.sign < 0 and self.sign > 0
        quantity = -abs(pricing.quantity.value) if is_returned else abs(pricing.quantity.value)
        price = -abs(pricing.price.value) if amount < 0 and not is_returned else abs(pricing.price.value)
        values["quantity"] = pricing.quantity.figure and self._number(
            f"{path}.quantity", pricing.quantity.figure, quantity
        )
        values["unitPrice"] = pricing.price.figure and self._number(f"{path}.unitPrice", pricing.price.figure, price)
        if pricing.base_quantity != 1:
            values["baseQuantity"] = pricing.base_quantity
        if pricing.has_adjustment:
            values["adjustment"] = amount - round_half_up(quantity * price / pricing.base_quantity, 2)
        return build_line_item(**values)

    def _signed(self, value: Decimal) -> Decimal:
        return value * self.sign if value else abs(value)

    def _sum(self, path: str, figure: Figure | None) -> Decimal | None:
        """Return one of the invoice's sums. A credit note may print it with another sign than its lines."""
        if figure is None:
            return None
        value = figure.value.copy_sign(self.calculation.total) if self.calculation.lines else figure.value
        return self._number(path, figure, self._signed(value))

    def _number(self, path: str, figure: Figure, value: Decimal) -> Decimal:
        self._place(path, [figure.place])
        return value

    def _text(self, path: str, cells: Sequence[Cell]) -> str | None:
        self._place(path, cells)
        return " ".join(cell.text for cell in cells) or None

    def _place(self, path: str, cells: Sequence[Cell]) -> None:
        if words := [word for cell in cells if cell.page == cells[0].page for word in cell.words]:
            box = Box.around(word.shown_at for word in words)
            self.places[path] = {"page": cells[0].page, "box": [Decimal(f"{edge:.4f}") for edge in box]}


def _likeliest_total(calculation: Calculation) -> Figure | None:
    """Choose the total where the lines do not lead to one: the stated net and tax together, or else the largest."""
    totals = calculation.totals
    nets = [abs(each.value) for each in totals.with_role(Role.NET, Role.SUBTOTAL)[-20:]]
    sums = {net + abs(calculation.tax or 0) for net in nets if calculation.tax}
    likeliest = max(possible_totals(totals), key=lambda each: (abs(each.value) in sums, abs(each.value)), default=None)
    return likeliest or _equal_to(calculation.total, totals.with_role(Role.UNKNOWN))


def _mentions_tax(calculation: Calculation) -> bool:
    labels = [*(each.label for each in calculation.totals.stated), *(line.column.label for line in calculation.lines)]
    has_rate = any(row.rate.value for row in calculation.totals.taxes) or any(
        line.tax_rate for line in calculation.lines
    )
    return has_rate or any(label.has(Tag.GROSS, Tag.WITH, Tag.CONTAINED) for label in labels)


def _equal_to(value: Decimal | None, stated: Iterable[Stated]) -> Figure | None:
    """Return the figure that states a value. One labelled as net comes first."""
    equal = [each for each in stated if value is not None and abs(each.value) == abs(value)]
    return min(equal, key=lambda each: each.role is not Role.NET).figure if equal else None


def _last(stated: Sequence[Stated]) -> Figure | None:
    return stated[-1].figure if stated else None


def _only(figures: Sequence[Figure]) -> Figure | None:
    return figures[0] if len(figures) == 1 else None
