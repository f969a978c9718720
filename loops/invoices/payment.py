"""Warns of what could make a payment go wrong although the invoice adds up."""

import re
from collections.abc import Iterator

from stdnum import iban

from common.values.arithmetic import negate
from common.values.codec import as_text, shorten
from loops.invoices.figures import CENT, add_up, distance
from loops.invoices.problems import Invoice, Problem

# The document types of UNTDID 1001 that replace an earlier invoice.
_CORRECTING_CODES = frozenset(["384", "471", "472", "473"])
# Other account numbers have no country and check digits in front, and cannot be checked.
_MEANT_AS_IBAN = re.compile(r"[A-Z]{2}[0-9]{2}[0-9A-Z]{6,}")


def check_payment(invoice: Invoice) -> Iterator[Problem]:
    """Yield warnings about the amount due, the accounts and the kind of document."""
    yield from _check_amount_due(invoice)
    yield from _check_accounts(invoice)
    if (invoice.get("kind") == "creditNote" or invoice.get("sign") == -1) and (invoice.get("total") or 0) < 0:
        yield Problem("warning", "total", "A credit note with a negative total counts as a charge")
    if as_text(invoice.get("typeCode")) in _CORRECTING_CODES:
        original = shorten(as_text(invoice.get("precedingInvoice"))) or "an earlier invoice"
        message = f"This corrects {original}, which still counts if it was stored: revert its run"
        yield Problem("warning", "precedingInvoice", message)


def _check_amount_due(invoice: Invoice) -> Iterator[Problem]:
    """Check the amount due (BR-CO-16).

    A mismatch is only a warning, since the amount may include an earlier balance or a third party's payment.
    """
    total, due = invoice.get("total"), invoice.get("amountDue")
    if total is None or due is None:
        return
    expected = add_up([total, negate(invoice.get("prepaid") or 0), invoice.get("rounding")])
    if distance(expected, due) > CENT:
        message = f"The total, less prepaid and with rounding, is {expected:f}, but amountDue is {as_text(due)}"
        yield Problem("warning", "amountDue", message)


def _check_accounts(invoice: Invoice) -> Iterator[Problem]:
    """Warn of invalid IBANs, and of a `payeeAccount` that is not among `payeeAccounts`."""
    listed = {iban.compact(as_text(each)): index for index, each in enumerate(invoice.get("payeeAccounts") or ())}
    fields = {account: f"payeeAccounts.{index}" for account, index in listed.items()}
    if first := iban.compact(as_text(invoice.get("payeeAccount"))):
        fields[first] = "payeeAccount"
        if listed and first not in listed:
            yield Problem("warning", "payeeAccounts", f"payeeAccount {shorten(first)} is not among payeeAccounts")
    for account, field in fields.items():
        if _MEANT_AS_IBAN.fullmatch(account) and not iban.is_valid(account, check_country=False):
            yield Problem("warning", field, f"{shorten(account)} is not a valid IBAN")
