"""Reads UBL 2 invoices and credit notes, following the syntax binding of EN 16931."""

from typing import Any

from ingest.readers.invoices.adjustments import adjustments_from_totals, read_adjustments
from ingest.readers.invoices.builders import build_invoice, build_line_item, build_party, kind_of_code
from ingest.readers.invoices.elements import Element

ROOTS = tuple(
    f"{{urn:oasis:names:specification:ubl:schema:xsd:{name}-2}}{name}"
    for name in ("Invoice", "CreditNote", "SelfBilledInvoice", "SelfBilledCreditNote")
)


def read(root: Element) -> dict[str, Any]:
    """Build an invoice from the root element."""
    type_code = root.text("InvoiceTypeCode", "CreditNoteTypeCode")
    currency = root.text("DocumentCurrencyCode") or root.find("LegalMonetaryTotal/PayableAmount").attribute(
        "currencyID"
    )
    root = root.in_currency(currency)
    totals = root.find("LegalMonetaryTotal")
    tax = _tax_total(root)
    return build_invoice(
        "creditNote" if root.node.tag.endswith("CreditNote") else kind_of_code(type_code),
        root.texts("PaymentMeans/PayeeFinancialAccount/ID"),
        typeCode=type_code,
        number=root.text("ID"),
        issueDate=root.date("IssueDate"),
        dueDate=root.date("DueDate", "PaymentMeans/PaymentDueDate", "PaymentTerms/PaymentDueDate"),
        currency=currency,
        orderNumber=root.text("OrderReference/ID"),
        buyerReference=root.text("BuyerReference"),
        precedingInvoice=root.text("BillingReference/InvoiceDocumentReference/ID"),
        paymentTerms="\n".join(root.texts("PaymentTerms/Note")) or None,
        paymentReference=root.text("PaymentMeans/PaymentID"),
        seller=_party(root.find("AccountingSupplierParty/Party")),
        buyer=_party(root.find("AccountingCustomerParty/Party")),
        lineItemsTotal=totals.number("LineExtensionAmount"),
        adjustments=read_adjustments(root.find_all("AllowanceCharge"), totals) or adjustments_from_totals(totals),
        netTotal=totals.number("TaxExclusiveAmount"),
        taxTotal=tax.number("TaxAmount"),
        taxes=[_tax(subtotal) for subtotal in tax.find_all("TaxSubtotal")],
        total=totals.number("TaxInclusiveAmount"),
        prepaid=totals.number("PrepaidAmount"),
        rounding=totals.number("PayableRoundingAmount"),
        amountDue=totals.number("PayableAmount"),
        lineItems=[_line(line) for line in root.find_all("InvoiceLine", "CreditNoteLine")],
    )


def _tax_total(root: Element) -> Element:
    """Find the TaxTotal in the invoice's currency. If there are several, prefer the one with a breakdown."""
    totals = [total for total in root.find_all("TaxTotal") if not total.find("TaxAmount").is_foreign_currency]
    return max(totals, key=lambda total: bool(total.find_all("TaxSubtotal")), default=root.find("TaxTotal"))


def _party(element: Element) -> dict[str, Any]:
    """Build a seller or buyer, preferring a VAT number to other tax ids."""
    schemes = sorted(
        element.find_all("PartyTaxScheme"), key=lambda each: (each.text("TaxScheme/ID") or "").upper() != "VAT"
    )
    name = element.text("PartyLegalEntity/RegistrationName", "PartyName/Name")
    return build_party(name, (scheme.text("CompanyID") for scheme in schemes))


def _tax(subtotal: Element) -> dict[str, Any]:
    return {
        "rate": subtotal.number("TaxCategory/Percent", "Percent"),
        "base": subtotal.number("TaxableAmount"),
        "amount": subtotal.number("TaxAmount"),
    }


def _line(line: Element) -> dict[str, Any]:
    item, quantity = line.find("Item"), line.find("InvoicedQuantity", "CreditedQuantity")
    return build_line_item(
        id=line.text("ID"),
        orderLine=line.text("OrderLineReference/LineID"),
        sku=item.text("SellersItemIdentification/ID"),
        buyerSku=item.text("BuyersItemIdentification/ID"),
        description=item.text("Name", "Description"),
        quantity=quantity.as_number(),
        unit=quantity.attribute("unitCode"),
        # This is the net price: any allowance under Price is already deducted.
        unitPrice=line.number("Price/PriceAmount"),
        baseQuantity=line.number("Price/BaseQuantity"),
        adjustment=line.sum_of_charges("AllowanceCharge"),
        taxRate=line.number("Item/ClassifiedTaxCategory/Percent", "TaxTotal/TaxSubtotal/TaxCategory/Percent"),
        amount=line.number("LineExtensionAmount"),
    )
