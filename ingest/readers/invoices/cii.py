"""UN/CEFACT Cross Industry Invoices. Where two names are given, the second is that of ZUGFeRD 1."""

from typing import Any

from ingest.readers.invoices.elements import Element, in_currency
from ingest.readers.invoices.shape import invoice, kind_of_code, line_item
from stores.values.codec import shorten

ROOTS = ("{*}CrossIndustryInvoice", "{*}CrossIndustryDocument", "{urn:un:unece:uncefact:data:standard:CBFBUY:5}Invoice")

_RATE = ("RateApplicablePercent", "ApplicablePercent")
_LINE_ID = "AssociatedDocumentLineDocument/LineID"


def read(root: Element) -> dict[str, Any]:
    document = root.part("ExchangedDocument", "HeaderExchangedDocument")
    trade = root.part("SupplyChainTradeTransaction", "SpecifiedSupplyChainTradeTransaction")
    agreement = trade.part("ApplicableHeaderTradeAgreement", "ApplicableSupplyChainTradeAgreement")
    settlement = trade.part("ApplicableHeaderTradeSettlement", "ApplicableSupplyChainTradeSettlement")
    totals = settlement.part(
        "SpecifiedTradeSettlementHeaderMonetarySummation", "SpecifiedTradeSettlementMonetarySummation"
    )
    account = "SpecifiedTradeSettlementPaymentMeans/PayeePartyCreditorFinancialAccount"
    due = "SpecifiedTradePaymentTerms/DueDateDateTime"
    type_code, currency = document.text("TypeCode"), settlement.text("InvoiceCurrencyCode")
    return invoice(
        kind_of_code(type_code),
        typeCode=type_code,
        number=document.text("ID"),
        issueDate=document.date("IssueDateTime/DateTimeString", "IssueDateTime/DateTime", "IssueDateTime"),
        dueDate=settlement.date(f"{due}/DateTimeString", f"{due}/DateTime", due),
        currency=currency,
        orderNumber=_reference(agreement, "BuyerOrderReferencedDocument"),
        precedingInvoice=_reference(settlement, "InvoiceReferencedDocument"),
        payeeAccount=settlement.text(f"{account}/IBANID", f"{account}/ProprietaryID"),
        seller=_party(agreement.part("SellerTradeParty")),
        buyer=_party(agreement.part("BuyerTradeParty")),
        lineItemsTotal=totals.number("LineTotalAmount"),
        netTotal=_total(totals, "TaxBasisTotalAmount", currency),
        taxTotal=_total(totals, "TaxTotalAmount", currency),
        taxes=[_tax(tax) for tax in settlement.all("ApplicableTradeTax")],
        total=_total(totals, "GrandTotalAmount", currency),
        amountDue=totals.number("DuePayableAmount"),
        lineItems=[_line(line) for line in _top_level(trade.all("IncludedSupplyChainTradeLineItem"))],
    )


def _reference(parent: Element, name: str) -> str | None:
    return parent.text(f"{name}/IssuerAssignedID", f"{name}/ID")


def _total(totals: Element, name: str, currency: str | None) -> Any:
    amounts = totals.all(name)
    return next((amount.as_number() for amount in in_currency(amounts, currency) or amounts), None)


def _party(party: Element) -> dict[str, Any]:
    numbers = sorted(
        party.all("SpecifiedTaxRegistration/ID"), key=lambda id: id.attribute("schemeID") not in ("VA", "VAT")
    )
    return {"name": party.text("Name"), "taxId": next((number.content for number in numbers if number.content), None)}


def _tax(tax: Element) -> dict[str, Any]:
    return {"rate": tax.number(*_RATE), "base": tax.number("BasisAmount"), "amount": tax.number("CalculatedAmount")}


def _top_level(lines: list[Element]) -> list[Element]:
    """Sub-lines stand beside their parents, and name them."""
    by_id = {line.text(_LINE_ID): line for line in lines}
    top = []
    for line in lines:
        parent_id = line.text("AssociatedDocumentLineDocument/ParentLineID")
        parent = by_id.get(parent_id, line) if parent_id else line
        if parent is line:
            top.append(line)
        elif _amount(line).content and not _amount(parent).content:
            line.notes.warn(f"Line {shorten(parent_id or '')} has no amount, but its sub-line, which is left out, has.")
    return top


def _settlement(line: Element) -> Element:
    return line.part("SpecifiedLineTradeSettlement", "SpecifiedSupplyChainTradeSettlement")


def _amount(line: Element) -> Element:
    names = ("SpecifiedTradeSettlementLineMonetarySummation", "SpecifiedTradeSettlementMonetarySummation")
    return _settlement(line).part(*names).part("LineTotalAmount")


def _line(line: Element) -> dict[str, Any]:
    product, settlement = line.part("SpecifiedTradeProduct"), _settlement(line)
    agreement = line.part("SpecifiedLineTradeAgreement", "SpecifiedSupplyChainTradeAgreement")
    quantity = line.part("SpecifiedLineTradeDelivery", "SpecifiedSupplyChainTradeDelivery").part("BilledQuantity")
    return line_item(
        id=line.text(_LINE_ID),
        orderLine=agreement.text("BuyerOrderReferencedDocument/LineID"),
        sku=product.text("SellerAssignedID"),
        buyerSku=product.text("BuyerAssignedID"),
        description=product.text("Name", "Description")
        or line.text("AssociatedDocumentLineDocument/IncludedNote/Content"),
        quantity=quantity.as_number(),
        unit=quantity.attribute("unitCode"),
        unitPrice=agreement.number("NetPriceProductTradePrice/ChargeAmount"),
        baseQuantity=agreement.number(
            "NetPriceProductTradePrice/BasisQuantity", "GrossPriceProductTradePrice/BasisQuantity"
        ),
        adjustment=settlement.adjustment("SpecifiedTradeAllowanceCharge", "ChargeIndicator/Indicator", "ActualAmount"),
        taxRate=settlement.part("ApplicableTradeTax").number(*_RATE),
        amount=_amount(line).as_number(),
    )
