"""One invoice in each syntax, and the payload that it should give."""

import io
from decimal import Decimal as D

from pypdf import PdfWriter

EXPECTED = {
    "kind": "invoice", "typeCode": "380", "sign": 1, "number": "R-17", "issueDate": "2026-03-04",
    "dueDate": "2026-04-03", "currency": "EUR", "orderNumber": "PO-7", "buyerReference": "Desk 4",
    "precedingInvoice": "R-9", "payeeAccount": "DE02120300000000202051",
    "payeeAccounts": ["DE02120300000000202051", "5402-9681"], "paymentTerms": "30 days net", "paymentReference": "K-17",
    "seller": {"name": "Mühle GmbH", "taxId": "DE136695976"}, "buyer": {"name": "Bakery Ltd", "taxId": None},
    "lineItemsTotal": D("164.64"),
    "adjustments": [
        {"amount": D("-9.64"), "taxRate": 7, "reason": "Discount"}, {"amount": 5, "taxRate": 7, "reason": "Freight"},
    ],
    "netTotal": D("160.00"), "taxTotal": D("11.20"),
    "taxes": [{"rate": 7, "base": D("160.00"), "amount": D("11.20")}], "total": D("171.20"),
    "prepaid": 100, "rounding": D("-0.20"), "amountDue": 71,
    "lineItems": [{
        "id": "1", "orderLine": "3", "sku": "007", "buyerSku": "B-1", "description": "Flour", "quantity": 132,
        "unit": "KGM", "unitPrice": D("15.24"), "baseQuantity": 12, "adjustment": D("-3.00"), "taxRate": 7,
        "amount": D("164.64"), "confidence": None,
    }],
}  # fmt: skip

UBL = """<?xml version="1.0" encoding="UTF-8"?>
<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"
  xmlns:a="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2"
  xmlns:b="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2">
<b:ID>R-<!-- split -->17</b:ID><b:IssueDate>2026-03-04</b:IssueDate><b:DueDate>2026-04-03+02:00</b:DueDate>
<b:InvoiceTypeCode>380</b:InvoiceTypeCode><b:DocumentCurrencyCode>EUR</b:DocumentCurrencyCode>
<b:BuyerReference>Desk 4</b:BuyerReference><a:OrderReference><b:ID>PO-7</b:ID></a:OrderReference>
<a:BillingReference><a:InvoiceDocumentReference><b:ID>R-9</b:ID></a:InvoiceDocumentReference></a:BillingReference>
<a:AccountingSupplierParty><a:Party><a:PartyName><b:Name>The Mill</b:Name></a:PartyName>
  <a:PartyTaxScheme><b:CompanyID>12/345</b:CompanyID><a:TaxScheme><b:ID>FC</b:ID></a:TaxScheme></a:PartyTaxScheme>
  <a:PartyTaxScheme><b:CompanyID>DE136695976</b:CompanyID><a:TaxScheme><b:ID>VAT</b:ID></a:TaxScheme></a:PartyTaxScheme>
  <a:PartyLegalEntity><b:RegistrationName>Mühle GmbH</b:RegistrationName></a:PartyLegalEntity>
</a:Party></a:AccountingSupplierParty>
<a:AccountingCustomerParty><a:Party><a:PartyName><b:Name>Bakery Ltd</b:Name></a:PartyName></a:Party>
</a:AccountingCustomerParty>
<a:PaymentMeans><a:PayeeFinancialAccount><b:ID>DE02120300000000202051</b:ID></a:PayeeFinancialAccount></a:PaymentMeans>
<a:PaymentMeans><b:PaymentID>K-17</b:PaymentID><a:PayeeFinancialAccount><b:ID>5402-9681</b:ID></a:PayeeFinancialAccount>
</a:PaymentMeans>
<a:PaymentMeans><a:PayeeFinancialAccount><b:ID>DE02 1203 0000 0000 2020 51</b:ID></a:PayeeFinancialAccount>
</a:PaymentMeans>
<a:PaymentTerms><b:Note>30 days net</b:Note></a:PaymentTerms>
<a:AllowanceCharge><b:ChargeIndicator>false</b:ChargeIndicator><b:AllowanceChargeReason>Discount</b:AllowanceChargeReason>
  <b:Amount>9.64</b:Amount><a:TaxCategory><b:Percent>7</b:Percent></a:TaxCategory></a:AllowanceCharge>
<a:AllowanceCharge><b:ChargeIndicator>true</b:ChargeIndicator><b:AllowanceChargeReason>Freight</b:AllowanceChargeReason>
  <b:Amount>5</b:Amount><a:TaxCategory><b:Percent>7</b:Percent></a:TaxCategory></a:AllowanceCharge>
<a:TaxTotal><b:TaxAmount currencyID="SEK">120.00</b:TaxAmount></a:TaxTotal>
<a:TaxTotal><b:TaxAmount currencyID="EUR">11.20</b:TaxAmount><a:TaxSubtotal><b:TaxableAmount>160.00</b:TaxableAmount>
  <b:TaxAmount>11.20</b:TaxAmount><a:TaxCategory><b:Percent>7</b:Percent></a:TaxCategory></a:TaxSubtotal></a:TaxTotal>
<a:LegalMonetaryTotal><b:LineExtensionAmount>164.64</b:LineExtensionAmount>
  <b:TaxExclusiveAmount>160.</b:TaxExclusiveAmount><b:TaxInclusiveAmount currencyID="EUR">171.20</b:TaxInclusiveAmount>
  <b:AllowanceTotalAmount>9.64</b:AllowanceTotalAmount><b:ChargeTotalAmount>5</b:ChargeTotalAmount>
  <b:PrepaidAmount>100</b:PrepaidAmount><b:PayableRoundingAmount>-0.20</b:PayableRoundingAmount>
  <b:PayableAmount> 71.00 </b:PayableAmount></a:LegalMonetaryTotal>
<a:InvoiceLine><b:ID>1</b:ID><b:InvoicedQuantity unitCode="KGM">132.000</b:InvoicedQuantity>
  <b:LineExtensionAmount>164.64</b:LineExtensionAmount><a:OrderLineReference><b:LineID>3</b:LineID></a:OrderLineReference>
  <a:AllowanceCharge><b:ChargeIndicator>false</b:ChargeIndicator><b:Amount>5.00</b:Amount></a:AllowanceCharge>
  <a:AllowanceCharge><b:ChargeIndicator>1</b:ChargeIndicator><b:Amount>2.00</b:Amount></a:AllowanceCharge>
  <a:Item><b:Name>Flour</b:Name><a:BuyersItemIdentification><b:ID>B-1</b:ID></a:BuyersItemIdentification>
    <a:SellersItemIdentification><b:ID>007</b:ID></a:SellersItemIdentification>
    <a:ClassifiedTaxCategory><b:Percent>7</b:Percent></a:ClassifiedTaxCategory></a:Item>
  <a:Price><b:PriceAmount>15.24</b:PriceAmount><b:BaseQuantity>12</b:BaseQuantity>
    <a:AllowanceCharge><b:ChargeIndicator>false</b:ChargeIndicator><b:Amount>9</b:Amount></a:AllowanceCharge></a:Price>
  <a:SubInvoiceLine><b:ID>1.1</b:ID><b:LineExtensionAmount>100</b:LineExtensionAmount></a:SubInvoiceLine>
</a:InvoiceLine></Invoice>"""

CII = """<CrossIndustryInvoice xmlns="urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100">
<ExchangedDocument><ID>R-17</ID><TypeCode>380</TypeCode>
  <IssueDateTime><DateTimeString format="102">20260304</DateTimeString></IssueDateTime></ExchangedDocument>
<SupplyChainTradeTransaction>
<IncludedSupplyChainTradeLineItem><AssociatedDocumentLineDocument><LineID>1</LineID></AssociatedDocumentLineDocument>
  <SpecifiedTradeProduct><SellerAssignedID>007</SellerAssignedID><BuyerAssignedID>B-1</BuyerAssignedID>
    <Name>Flour</Name></SpecifiedTradeProduct>
  <SpecifiedLineTradeAgreement><BuyerOrderReferencedDocument><LineID>3</LineID></BuyerOrderReferencedDocument>
    <GrossPriceProductTradePrice><ChargeAmount>24.24</ChargeAmount></GrossPriceProductTradePrice>
    <NetPriceProductTradePrice><ChargeAmount>15.24</ChargeAmount><BasisQuantity>12</BasisQuantity>
    </NetPriceProductTradePrice></SpecifiedLineTradeAgreement>
  <SpecifiedLineTradeDelivery><BilledQuantity unitCode="KGM">132</BilledQuantity></SpecifiedLineTradeDelivery>
  <SpecifiedLineTradeSettlement><ApplicableTradeTax><RateApplicablePercent>7</RateApplicablePercent></ApplicableTradeTax>
    <SpecifiedTradeAllowanceCharge><ChargeIndicator><Indicator>false</Indicator></ChargeIndicator>
      <ActualAmount>3.00</ActualAmount></SpecifiedTradeAllowanceCharge>
    <SpecifiedTradeSettlementLineMonetarySummation><LineTotalAmount>164.64</LineTotalAmount>
    </SpecifiedTradeSettlementLineMonetarySummation></SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>
<IncludedSupplyChainTradeLineItem><AssociatedDocumentLineDocument><LineID>1.1</LineID><ParentLineID>1</ParentLineID>
  <LineStatusReasonCode>INFORMATION</LineStatusReasonCode></AssociatedDocumentLineDocument></IncludedSupplyChainTradeLineItem>
<ApplicableHeaderTradeAgreement><BuyerReference>Desk 4</BuyerReference><SellerTradeParty><Name>Mühle GmbH</Name>
    <SpecifiedTaxRegistration><ID schemeID="FC">12/345</ID></SpecifiedTaxRegistration>
    <SpecifiedTaxRegistration><ID schemeID="VA">DE136695976</ID></SpecifiedTaxRegistration></SellerTradeParty>
  <BuyerTradeParty><Name>Bakery Ltd</Name></BuyerTradeParty>
  <BuyerOrderReferencedDocument><IssuerAssignedID>PO-7</IssuerAssignedID></BuyerOrderReferencedDocument>
</ApplicableHeaderTradeAgreement>
<ApplicableHeaderTradeSettlement><InvoiceCurrencyCode>EUR</InvoiceCurrencyCode>
  <PaymentReference>K-17</PaymentReference>
  <SpecifiedTradeSettlementPaymentMeans><PayeePartyCreditorFinancialAccount><ProprietaryID>5402-9681</ProprietaryID>
    </PayeePartyCreditorFinancialAccount></SpecifiedTradeSettlementPaymentMeans>
  <SpecifiedTradeSettlementPaymentMeans><PayeePartyCreditorFinancialAccount><IBANID>DE02120300000000202051</IBANID>
    </PayeePartyCreditorFinancialAccount></SpecifiedTradeSettlementPaymentMeans>
  <ApplicableTradeTax><CalculatedAmount>11.20</CalculatedAmount><BasisAmount>160.00</BasisAmount>
    <RateApplicablePercent>7</RateApplicablePercent></ApplicableTradeTax>
  <SpecifiedTradeAllowanceCharge><ChargeIndicator><Indicator>false</Indicator></ChargeIndicator>
    <ActualAmount>9.64</ActualAmount><Reason>Discount</Reason>
    <CategoryTradeTax><RateApplicablePercent>7</RateApplicablePercent></CategoryTradeTax></SpecifiedTradeAllowanceCharge>
  <SpecifiedLogisticsServiceCharge><Description>Freight</Description><AppliedAmount>5</AppliedAmount>
    <AppliedTradeTax><RateApplicablePercent>7</RateApplicablePercent></AppliedTradeTax></SpecifiedLogisticsServiceCharge>
  <SpecifiedTradePaymentTerms><Description>30 days net</Description>
    <DueDateDateTime><DateTimeString>20260403</DateTimeString></DueDateDateTime></SpecifiedTradePaymentTerms>
  <SpecifiedTradeSettlementHeaderMonetarySummation><LineTotalAmount>164.64</LineTotalAmount>
    <TaxBasisTotalAmount>160.00</TaxBasisTotalAmount><TaxTotalAmount currencyID="SEK">120</TaxTotalAmount>
    <TaxTotalAmount currencyID="EUR">11.20</TaxTotalAmount><GrandTotalAmount>171.20</GrandTotalAmount>
    <TotalPrepaidAmount>100</TotalPrepaidAmount><RoundingAmount>-0.20</RoundingAmount>
    <DuePayableAmount>71.00</DuePayableAmount></SpecifiedTradeSettlementHeaderMonetarySummation>
  <InvoiceReferencedDocument><IssuerAssignedID>R-9</IssuerAssignedID></InvoiceReferencedDocument>
</ApplicableHeaderTradeSettlement></SupplyChainTradeTransaction></CrossIndustryInvoice>"""


def zugferd_1():
    xml = CII
    for new, old in {
        "CrossIndustryInvoice": "CrossIndustryDocument",
        "ExchangedDocument": "HeaderExchangedDocument",
        "SupplyChainTradeTransaction": "SpecifiedSupplyChainTradeTransaction",
        "HeaderTrade": "SupplyChainTrade",
        "LineTrade": "SupplyChainTrade",
        "HeaderMonetary": "Monetary",
        "LineMonetary": "Monetary",
        "RateApplicable": "Applicable",
        "IssuerAssignedID": "ID",
    }.items():
        xml = xml.replace(new, old)
    return xml


def pdf(files, password=None):
    writer, saved = PdfWriter(), io.BytesIO()
    writer.add_blank_page(100, 100)
    for name, content in files.items():
        writer.add_attachment(name, content.encode())
    if password:
        writer.encrypt(password)
    writer.write(saved)
    return saved.getvalue()
