"""Reads UN/CEFACT Cross Industry Invoices (CII). Where two element names are given, the second is from ZUGFeRD 1."""

from contextlib import suppress
from typing import Any

from common.values.arithmetic import Number
from ingest.readers.invoices.adjustments import adjustments_from_totals, read_adjustments
from ingest.readers.invoices.builders import build_adjustment, build_invoice, build_line_item, build_party, kind_of_code
from ingest.readers.invoices.elements import Element
from loops.invoices.figures import CENT, add_up, distance

ROOTS = ("{*}CrossIndustryInvoice", "{*}CrossIndustryDocument", "{urn:un:unece:uncefact:data:standard:CBFBUY:5}Invoice")

_RATE = ("RateApplicablePercent", "ApplicablePercent")
_LINE_ID = "AssociatedDocumentLineDocument/LineID"
_SETTLEMENT = ("ApplicableHeaderTradeSettlement", "ApplicableSupplyChainTradeSettlement")


def read(root: Element) -> dict[str, Any]:
    """Build an invoice from the root element."""
    document = root.find("ExchangedDocument", "HeaderExchangedDocument")
    trade = root.find("SupplyChainTradeTransaction", "SpecifiedSupplyChainTradeTransaction")
    currency = trade.find(*_SETTLEMENT).text("InvoiceCurrencyCode")
    trade = trade.in_currency(currency)
    agreement = trade.find("ApplicableHeaderTradeAgreement", "ApplicableSupplyChainTradeAgreement")
    settlement = trade.find(*_SETTLEMENT)
    totals = settlement.find(
        "SpecifiedTradeSettlementHeaderMonetarySummation", "SpecifiedTradeSettlementMonetarySummation"
    )
    type_code, lines_total = document.text("TypeCode"), totals.number("LineTotalAmount")
    return build_invoice(
        kind_of_code(type_code),
        _accounts(settlement),
        typeCode=type_code,
        number=document.text("ID"),
        issueDate=document.date("IssueDateTime/DateTimeString", "IssueDateTime/DateTime", "IssueDateTime"),
        dueDate=_due_date(settlement),
        currency=currency,
        orderNumber=_reference(agreement, "BuyerOrderReferencedDocument"),
        buyerReference=agreement.text("BuyerReference"),
        precedingInvoice=_reference(settlement, "InvoiceReferencedDocument"),
        paymentTerms="\n".join(settlement.texts("SpecifiedTradePaymentTerms/Description")) or None,
        paymentReference=settlement.text("PaymentReference"),
        seller=_party(agreement.find("SellerTradeParty")),
        buyer=_party(agreement.find("BuyerTradeParty")),
        lineItemsTotal=lines_total,
        adjustments=_adjustments(settlement, totals),
        netTotal=totals.number("TaxBasisTotalAmount"),
        taxTotal=totals.number("TaxTotalAmount"),
        taxes=[_tax(tax) for tax in settlement.find_all("ApplicableTradeTax")],
        total=totals.number("GrandTotalAmount"),
        prepaid=totals.number("TotalPrepaidAmount"),
        rounding=totals.number("RoundingAmount"),
        amountDue=totals.number("DuePayableAmount"),
        lineItems=_billed_lines(trade.find_all("IncludedSupplyChainTradeLineItem"), lines_total),
    )


def _reference(parent: Element, name: str) -> str | None:
    return parent.text(f"{name}/IssuerAssignedID", f"{name}/ID")


def _due_date(settlement: Element) -> str | None:
    """Return the first due date.

    Terms with a discount are tried last, since their date may be the discount's deadline.
    """
    terms = settlement.find_all("SpecifiedTradePaymentTerms")
    terms.sort(key=lambda each: bool(each.find_all("ApplicableTradePaymentDiscountTerms")))
    paths = ("DueDateDateTime/DateTimeString", "DueDateDateTime/DateTime", "DueDateDateTime")
    return next((each.date(*paths) for each in terms if each.text(*paths)), None)


def _accounts(settlement: Element) -> list[str | None]:
    """List the payee's accounts, those with an IBAN first."""
    accounts = settlement.find_all("SpecifiedTradeSettlementPaymentMeans/PayeePartyCreditorFinancialAccount")
    return [each.text("IBANID", "ProprietaryID") for each in sorted(accounts, key=lambda each: not each.text("IBANID"))]


def _party(element: Element) -> dict[str, Any]:
    """Build a seller or buyer, preferring a VAT number to other tax ids."""
    numbers = sorted(
        element.find_all("SpecifiedTaxRegistration/ID"), key=lambda id: id.attribute("schemeID") not in ("VA", "VAT")
    )
    return build_party(element.text("Name"), (number.content for number in numbers))


def _adjustments(settlement: Element, totals: Element) -> list[dict[str, Any]]:
    charges = read_adjustments(settlement.find_all("SpecifiedTradeAllowanceCharge"), totals)
    # The EXTENDED profile has an element of its own for freight and packing.
    freight = [
        build_adjustment(
            each.number("AppliedAmount"), each.find("AppliedTradeTax").number(*_RATE), each.text("Description")
        )
        for each in settlement.find_all("SpecifiedLogisticsServiceCharge")
    ]
    return charges + freight or adjustments_from_totals(totals)


def _tax(tax: Element) -> dict[str, Any]:
    return {"rate": tax.number(*_RATE), "base": tax.number("BasisAmount"), "amount": tax.number("CalculatedAmount")}


def _billed_lines(elements: list[Element], lines_total: Number | None) -> list[dict[str, Any]]:
    """Read the billed lines: those at any depth that are not subtotals or information (BR-FXEXT-CO-10).

    Before that rule existed, senders left sub-lines unmarked and billed only their parents. If only the top-level lines
    add up to the stated total, the file is of that kind, and only those are returned.
    """
    ids = {element.text(_LINE_ID) for element in elements} - {None}
    billed, top_level = [], []
    for element in elements:
        line, line_document = _line(element), element.find("AssociatedDocumentLineDocument")
        if (line_document.text("LineStatusReasonCode") or "").upper() in ("GROUP", "INFORMATION"):
            continue
        billed.append(line)
        if (parent_id := line_document.text("ParentLineID")) not in ids or parent_id == line["id"]:
            top_level.append(line)
    return next((lines for lines in (billed, top_level) if _add_up_to(lines, lines_total)), billed)


def _add_up_to(lines: list[dict[str, Any]], total: Number | None) -> bool:
    with suppress(ArithmeticError):
        return total is not None and distance(add_up(line["amount"] for line in lines), total) <= CENT * len(lines)
    return False


def _line(line: Element) -> dict[str, Any]:
    product = line.find("SpecifiedTradeProduct")
    settlement = line.find("SpecifiedLineTradeSettlement", "SpecifiedSupplyChainTradeSettlement")
    totals = settlement.find(
        "SpecifiedTradeSettlementLineMonetarySummation", "SpecifiedTradeSettlementMonetarySummation"
    )
    agreement = line.find("SpecifiedLineTradeAgreement", "SpecifiedSupplyChainTradeAgreement")
    quantity = line.find("SpecifiedLineTradeDelivery", "SpecifiedSupplyChainTradeDelivery").find("BilledQuantity")
    return build_line_item(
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
        adjustment=settlement.sum_of_charges("SpecifiedTradeAllowanceCharge"),
        taxRate=settlement.find("ApplicableTradeTax").number(*_RATE),
        amount=totals.number("LineTotalAmount"),
    )
