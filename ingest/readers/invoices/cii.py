"""UN/CEFACT Cross Industry Invoices. Where two names are given, the second is that of ZUGFeRD 1."""

from contextlib import suppress
from typing import Any

from common.values.arithmetic import Number
from ingest.readers.invoices.adjustments import adjustments_from_totals, read_adjustments
from ingest.readers.invoices.elements import Element
from ingest.readers.invoices.shape import adjustment, invoice, kind_of_code, line_item, party
from loops.invoices.figures import CENT, add_up, distance

ROOTS = ("{*}CrossIndustryInvoice", "{*}CrossIndustryDocument", "{urn:un:unece:uncefact:data:standard:CBFBUY:5}Invoice")

_RATE = ("RateApplicablePercent", "ApplicablePercent")
_LINE_ID = "AssociatedDocumentLineDocument/LineID"
_SETTLEMENT = ("ApplicableHeaderTradeSettlement", "ApplicableSupplyChainTradeSettlement")


def read(root: Element) -> dict[str, Any]:
    document = root.part("ExchangedDocument", "HeaderExchangedDocument")
    trade = root.part("SupplyChainTradeTransaction", "SpecifiedSupplyChainTradeTransaction")
    currency = trade.part(*_SETTLEMENT).text("InvoiceCurrencyCode")
    trade = trade.in_currency(currency)
    agreement = trade.part("ApplicableHeaderTradeAgreement", "ApplicableSupplyChainTradeAgreement")
    settlement = trade.part(*_SETTLEMENT)
    totals = settlement.part(
        "SpecifiedTradeSettlementHeaderMonetarySummation", "SpecifiedTradeSettlementMonetarySummation"
    )
    type_code, lines_total = document.text("TypeCode"), totals.number("LineTotalAmount")
    return invoice(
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
        seller=_party(agreement.part("SellerTradeParty")),
        buyer=_party(agreement.part("BuyerTradeParty")),
        lineItemsTotal=lines_total,
        adjustments=_adjustments(settlement, totals),
        netTotal=totals.number("TaxBasisTotalAmount"),
        taxTotal=totals.number("TaxTotalAmount"),
        taxes=[_tax(tax) for tax in settlement.all("ApplicableTradeTax")],
        total=totals.number("GrandTotalAmount"),
        prepaid=totals.number("TotalPrepaidAmount"),
        rounding=totals.number("RoundingAmount"),
        amountDue=totals.number("DuePayableAmount"),
        lineItems=_billed_lines(trade.all("IncludedSupplyChainTradeLineItem"), lines_total),
    )


def _reference(parent: Element, name: str) -> str | None:
    return parent.text(f"{name}/IssuerAssignedID", f"{name}/ID")


def _due_date(settlement: Element) -> str | None:
    """Read the first due date. Terms with a discount come last, since their date may be only the discount's."""
    terms = settlement.all("SpecifiedTradePaymentTerms")
    terms.sort(key=lambda each: bool(each.all("ApplicableTradePaymentDiscountTerms")))
    paths = ("DueDateDateTime/DateTimeString", "DueDateDateTime/DateTime", "DueDateDateTime")
    return next((each.date(*paths) for each in terms if each.text(*paths)), None)


def _accounts(settlement: Element) -> list[str | None]:
    """List the payee's accounts, those with an IBAN first."""
    accounts = settlement.all("SpecifiedTradeSettlementPaymentMeans/PayeePartyCreditorFinancialAccount")
    return [each.text("IBANID", "ProprietaryID") for each in sorted(accounts, key=lambda each: not each.text("IBANID"))]


def _party(element: Element) -> dict[str, Any]:
    numbers = sorted(
        element.all("SpecifiedTaxRegistration/ID"), key=lambda id: id.attribute("schemeID") not in ("VA", "VAT")
    )
    return party(element.text("Name"), (number.content for number in numbers))


def _adjustments(settlement: Element, totals: Element) -> list[dict[str, Any]]:
    charges = read_adjustments(settlement.all("SpecifiedTradeAllowanceCharge"), totals)
    # The EXTENDED profile has an element of its own for freight and packing.
    freight = [
        adjustment(each.number("AppliedAmount"), each.part("AppliedTradeTax").number(*_RATE), each.text("Description"))
        for each in settlement.all("SpecifiedLogisticsServiceCharge")
    ]
    return charges + freight or adjustments_from_totals(totals)


def _tax(tax: Element) -> dict[str, Any]:
    return {"rate": tax.number(*_RATE), "base": tax.number("BasisAmount"), "amount": tax.number("CalculatedAmount")}


def _billed_lines(elements: list[Element], lines_total: Number | None) -> list[dict[str, Any]]:
    """Read the lines that are billed: at any depth, all but subtotals and information (BR-FXEXT-CO-10).

    Before that rule, senders left sub-lines unmarked and counted only their parents. Such a file is known by its total.
    """
    ids = {element.text(_LINE_ID) for element in elements} - {None}
    billed, top_level = [], []
    for element in elements:
        line, about = _line(element), element.part("AssociatedDocumentLineDocument")
        if (about.text("LineStatusReasonCode") or "").upper() in ("GROUP", "INFORMATION"):
            continue
        billed.append(line)
        if (parent_id := about.text("ParentLineID")) not in ids or parent_id == line["id"]:
            top_level.append(line)
    return next((lines for lines in (billed, top_level) if _add_up_to(lines, lines_total)), billed)


def _add_up_to(lines: list[dict[str, Any]], total: Number | None) -> bool:
    with suppress(ArithmeticError):
        return total is not None and distance(add_up(line["amount"] for line in lines), total) <= CENT * len(lines)
    return False


def _line(line: Element) -> dict[str, Any]:
    product = line.part("SpecifiedTradeProduct")
    settlement = line.part("SpecifiedLineTradeSettlement", "SpecifiedSupplyChainTradeSettlement")
    totals = settlement.part(
        "SpecifiedTradeSettlementLineMonetarySummation", "SpecifiedTradeSettlementMonetarySummation"
    )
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
        adjustment=settlement.sum_of_charges("SpecifiedTradeAllowanceCharge"),
        taxRate=settlement.part("ApplicableTradeTax").number(*_RATE),
        amount=totals.number("LineTotalAmount"),
    )
