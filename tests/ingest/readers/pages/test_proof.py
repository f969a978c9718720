"""What the checker does not prove, and what it says then."""

import pytest

from tests.ingest.readers.pages.typed import Read, proved

INVOICE = """
    Invoice no. 17

    Description      Qty      Price     Amount
    Desk               2     100.00     200.00
    Lamp               3      20.00      60.00
                        Subtotal        260.00
                        Discount        -10.00
                        Net total       250.00
                        VAT 20%          50.00
                        Total          €300.00
"""


def without(text, part):
    return "\n".join(line for line in text.splitlines() if part not in line)


def test_the_invoice_of_these_tests_is_proved():
    assert proved(INVOICE).texts("netTotal", "total") == ["250.00", "300.00"]


@pytest.mark.parametrize(
    ("printed", "changed", "doubt"),
    [
        (" 20.00 ", " 21.00 ", "In line 2, 3 times 21.00 does not give the amount of 60.00"),
        ("260.00", "260.01", "The lines add up to 260.00, which does not explain 260.01 ('Subtotal')"),
        ("250.00", "250.01", "Without tax, the lines and adjustments add up to 250.00, but the document has 250.01"),
        ("€300.00", "€300.01", "with tax, add up to 300.00, but the document has €300.01 ('Total')"),
        ("20%", "21%", "The tax at 21% is 50.00, which does not follow from 250.00"),
        ("VAT 20%", "VAT    ", "No printed rate confirms the tax of 50.00"),
        ("Discount", "Whatever", "-10.00 ('Whatever') fits into none of the sums"),
        ("€300.00", "smudged", "No amount is labelled as the total"),
        ("Invoice no. 17", "Pro forma invoice", "The title 'Pro forma invoice' says that this is not an invoice"),
        ("Invoice no. 17", "Faktura korygująca", "does not say whether the total is credited or charged"),
        ("Invoice no. 17", "Gutschrift (selbst ausgestellte Rechnung)", "says that the buyer issued this"),
        ("Invoice no. 17", "Page 1 of 2", "The document says 'Page 1 of 2', but the file has only 1 of them"),
        (" €300.00", "-€300.00", "The total of -€300.00 does not have the sign of the lines"),
    ],
)
def test_a_doubt_names_what_is_off(printed, changed, doubt):
    assert INVOICE.count(printed) == 1
    assert any(doubt in each for each in Read(INVOICE.replace(printed, changed)).doubts)


@pytest.mark.parametrize("row", ["Desk", "Discount", "VAT", "Total "])
def test_a_lost_row_is_noticed(row):
    assert Read(without(INVOICE, row)).doubts


def test_an_unproved_reading_has_what_the_labels_say():
    read = Read(without(INVOICE, "Lamp"))
    assert read.texts("lineItemsTotal", "netTotal", "taxTotal", "total") == ["260.00", "250.00", "50.00", "300.00"]
    assert read.metadata["doubts"][0]["field"] == "lineItems"


def test_the_net_amount_does_not_pass_as_the_total():
    read = Read("""
        Description     Qty     Price   VAT    Amount
        Desk              2    100.00   20%    200.00
                               Total           200.00
    """)
    assert read.doubts == ["The document has a tax rate of 20%, but no tax was found"]


def test_the_rows_of_a_summary_of_taxes_do_not_pass_as_lines():
    assert Read("""
        Description       Amount
        VAT 20%            60.00
        VAT 5%             21.00
        Total              81.00
    """).doubts


def test_tax_without_a_subtotal_above_it_does_not_pass_as_a_line():
    read = Read("""
        Description            Amount
        Cleaning               100.00
        Ohio Sales Tax           7.50
        Total                  107.50
    """)
    assert read.doubts == ["The last line, 7.50 ('Ohio Sales Tax'), may be the tax"]


RECEIPT = """
    Wine             11.90 A
    Bread             2.14 B
    Total            14.04
    incl. VAT A 19%   1.90
    incl. VAT B 7%    0.14
"""


def test_included_tax_must_be_right_to_the_cent_and_cover_every_line():
    assert proved(RECEIPT).texts("netTotal", "taxTotal") == ["12.00", "2.04"]
    assert Read(RECEIPT.replace(" 1.90", " 1.91")).doubts == [
        "The tax at 19% is 1.91, which does not follow from 11.90"
    ]
    assert Read(without(RECEIPT, "VAT B")).doubts == ["The taxes that were found do not cover line 2"]


def test_a_total_whose_tax_is_lost_is_not_given_as_net():
    assert proved(without(RECEIPT, "VAT")).texts("netTotal", "taxTotal", "total") == [None, None, "14.04"]


def test_leaving_out_one_of_two_equal_charges_does_not_make_up_for_a_wrong_line():
    text = """
        Description     Qty    Price     Amount
        Desk              1    20.00      20.00
        Fitting                           {}
                        Subtotal          {}
                        Shipping           1.00
                        Packing            1.00
                        Total             52.00
    """
    assert proved(text.format("30.00", "50.00"))
    assert Read(text.format("31.00", "51.00")).doubts


def test_the_price_of_an_item_without_a_readable_amount_does_not_pass_as_a_charge():
    assert Read("""
        Description     Qty    Price     Amount
        Desk              1    20.00      20.00
        Filing fee        1    34.00      3?.O0
                        Total             54.00
    """).doubts


def test_amounts_that_may_be_a_thousand_times_off_are_not_proved():
    read = Read("""
        Item        Amount
        Chair       23.440
        Total       23.440
    """)
    assert read.doubts == ["It is unclear whether 23.440 has decimals or thousands"]


def test_only_a_text_layer_may_leave_out_that_its_prices_are_for_a_hundred():
    text = """
        Item       Qty     Price    Amount
        Screw      400     32.50    130.00
                           Total    130.00
    """
    assert proved(text).lines("baseQuantity") == ["100"]
    assert Read(text, is_scanned=True).doubts == ["In line 1, 400 times 32.50 does not give the amount of 130.00"]


def test_two_readings_that_both_pass_prove_neither():
    """The discount may repeat the line's, or be another one."""
    read = Read("""
        Description     Qty     Price    Discount     Amount
        Desk              1    110.00       10.00     100.00
                                    Total             100.00
                                    Discount           10.00
                                    Paid               10.00
                                    Amount due         90.00
                                    Cash               90.00
                                    Change             10.00
    """)
    assert read.doubts == ["The figures also allow a total of 100.00, in place of 90.00"]
