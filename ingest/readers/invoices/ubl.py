"""UBL 2 invoices and credit notes, as EN 16931 binds them."""

from typing import Any

from ingest.readers.invoices.elements import Element, in_currency
from ingest.readers.invoices.shape import invoice, kind_of_code, line_item

ROOTS = tuple(
    f"{{urn:oasis:names:specification:ubl:schema:xsd:{name}-2}}{name}"
    for name in ("Invoice", "CreditNote", "SelfBilledInvoice", "SelfBilledCreditNote")
)


def read(root: Element) -> dict[str, Any]:
    type_code, currency = root.text("InvoiceTypeCode", "CreditNoteTypeCode"), root.text("DocumentCurrencyCode")
    totals = root.part("LegalMonetaryTotal")
    tax = _tax_total(root, currency)
    return invoice(
        "creditNote" if root.node.tag.endswith("CreditNote") else kind_of_code(type_code),
        typeCode=type_code,
        number=root.text("ID"),
        issueDate=root.date("IssueDate"),
        dueDate=root.date("DueDate", "PaymentMeans/PaymentDueDate", "PaymentTerms/PaymentDueDate"),
        currency=currency or totals.part("PayableAmount").attribute("currencyID"),
        orderNumber=root.text("OrderReference/ID"),
        precedingInvoice=root.text("BillingReference/InvoiceDocumentReference/ID"),
        payeeAccount=root.text("PaymentMeans/PayeeFinancialAccount/ID"),
        seller=_party(root.part("AccountingSupplierParty/Party")),
        buyer=_party(root.part("AccountingCustomerParty/Party")),
        lineItemsTotal=totals.number("LineExtensionAmount"),
        netTotal=totals.number("TaxExclusiveAmount"),
        taxTotal=tax.number("TaxAmount"),
        taxes=[_tax(subtotal) for subtotal in tax.all("TaxSubtotal")],
        total=totals.number("TaxInclusiveAmount"),
        amountDue=totals.number("PayableAmount"),
        lineItems=[_line(line) for line in root.all("InvoiceLine", "CreditNoteLine")],
    )


def _tax_total(root: Element, currency: str | None) -> Element:
    """The one in the invoice's currency, and of several the one with the breakdown."""
    totals = [total for total in root.all("TaxTotal") if in_currency([total.part("TaxAmount")], currency)]
    return max(totals, key=lambda total: bool(total.all("TaxSubtotal")), default=root.part("TaxTotal"))


def _party(party: Element) -> dict[str, Any]:
    schemes = sorted(party.all("PartyTaxScheme"), key=lambda each: (each.text("TaxScheme/ID") or "").upper() != "VAT")
    return {
        "name": party.text("PartyLegalEntity/RegistrationName", "PartyName/Name"),
        "taxId": next(filter(None, (scheme.text("CompanyID") for scheme in schemes)), None),
    }


def _tax(subtotal: Element) -> dict[str, Any]:
    return {
        "rate": subtotal.number("TaxCategory/Percent", "Percent"),
        "base": subtotal.number("TaxableAmount"),
        "amount": subtotal.number("TaxAmount"),
    }


def _line(line: Element) -> dict[str, Any]:
    item, quantity = line.part("Item"), line.part("InvoicedQuantity", "CreditedQuantity")
    return line_item(
        id=line.text("ID"),
        orderLine=line.text("OrderLineReference/LineID"),
        sku=item.text("SellersItemIdentification/ID"),
        buyerSku=item.text("BuyersItemIdentification/ID"),
        description=item.text("Name", "Description"),
        quantity=quantity.as_number(),
        unit=quantity.attribute("unitCode"),
        # The net price: an allowance under Price is already taken off.
        unitPrice=line.number("Price/PriceAmount"),
        baseQuantity=line.number("Price/BaseQuantity"),
        adjustment=line.adjustment("AllowanceCharge", "ChargeIndicator", "Amount"),
        taxRate=line.number("Item/ClassifiedTaxCategory/Percent", "TaxTotal/TaxSubtotal/TaxCategory/Percent"),
        amount=line.number("LineExtensionAmount"),
    )
