"""Reads invoice-level charges and allowances, which have the same structure in UBL and CII."""

from contextlib import suppress
from typing import Any

from common.values.arithmetic import negate
from ingest.readers.invoices.builders import build_adjustment
from ingest.readers.invoices.elements import Element
from loops.invoices.figures import add_up

_RATE = ("TaxCategory/Percent", "CategoryTradeTax/RateApplicablePercent", "CategoryTradeTax/ApplicablePercent")
_REASON = ("AllowanceChargeReason", "AllowanceChargeReasonCode", "Reason", "ReasonCode")


def read_adjustments(elements: list[Element], totals: Element) -> list[dict[str, Any]]:
    """Read each charge and allowance. `totals` is the element with the invoice's sums."""
    adjustments = [build_adjustment(each.as_charge(), each.number(*_RATE), each.text(*_REASON)) for each in elements]
    allowances = [read for read, each in zip(adjustments, elements, strict=True) if each.is_charge is False]
    # Some senders write allowances as negative numbers. The stated sum distinguishes that from a reversed allowance.
    with suppress(ArithmeticError):
        if add_up(each["amount"] for each in allowances) == totals.number("AllowanceTotalAmount"):
            for each in allowances:
                each["amount"] = each["amount"] and negate(each["amount"])
    return adjustments


def adjustments_from_totals(totals: Element) -> list[dict[str, Any]]:
    """Read the adjustments of an invoice that states only their sums, as ZUGFeRD 1 BASIC does."""
    allowances, charges = totals.number("AllowanceTotalAmount"), totals.number("ChargeTotalAmount")
    return [build_adjustment(amount) for amount in (allowances and negate(allowances), charges) if amount]
