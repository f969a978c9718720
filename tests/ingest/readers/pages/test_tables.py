"""The layouts of items and totals that the reader understands."""

import pytest

from ingest.readers.reading import UnreadableDocument
from tests.ingest.readers.pages.typed import Read, proved


def test_a_plain_invoice_with_its_places():
    read = proved("""
        Pos  Art.-Nr.  Bezeichnung          Einzelpreis  Menge      MwSt.    Betrag
        1    S-100     Schraube M8 x 40            0,50  10 Stk.     19 %      5,00
                       verzinkt, DIN 933
        2    W-7       Winkel                     12,50   2 Stk.     19 %     25,00

                                            Summe netto                       30,00
                                            zzgl. 19 % MwSt.                   5,70
                                            Rechnungsbetrag                   35,70 €
    """)
    assert read.lines("id", "sku", "description", "quantity", "unit", "unitPrice", "taxRate", "amount") == [
        ("1", "S-100", "Schraube M8 x 40 verzinkt, DIN 933", "10", "Stk.", "0.50", "19", "5.00"),
        ("2", "W-7", "Winkel", "2", "Stk.", "12.50", "19", "25.00"),
    ]
    assert read.texts("netTotal", "taxTotal", "total", "currency") == ["30.00", "5.70", "35.70", "EUR"]
    place = read.metadata["places"]["lineItems.1.amount"]
    assert (place["page"], [round(float(edge), 2) for edge in place["box"]]) == (1, [0.70, 0.07, 0.75, 0.08])


def test_discounts_base_quantities_freight_and_two_rates():
    read = proved("""
        Description        Qty       Price   Disc.   VAT     Amount
        Cable              250  80.00 / 100          20%     200.00
        Book                 4       25.00     10%    5%      90.00
        Lamp                 1       50.00           20%      50.00
          Discount 20%                                       -10.00
        Plug                 2        5.00           20%      10.00
                                     Subtotal                340.00
                                     Shipping                 10.00
                                     VAT 20% on 260.00        52.00
                                     VAT 5% on 90.00           4.50
                                     Total                   406.50
                                     Deposit received        100.00
                                     Balance due            £306.50
    """)
    assert read.lines("baseQuantity", "adjustment", "amount") == [
        ("100", None, "200.00"), (None, "-10.00", "90.00"), (None, "-10.00", "40.00"), (None, None, "10.00"),
    ]  # fmt: skip
    assert [(str(each["amount"]), each["reason"]) for each in read["adjustments"]] == [("10.00", "Shipping")]
    assert [[str(value) for value in tax.values()] for tax in read["taxes"]] == [
        ["20", "260.00", "52.00"], ["5", "90.00", "4.50"],
    ]  # fmt: skip
    assert read.texts("lineItemsTotal", "taxTotal", "total", "prepaid", "amountDue") == [
        "340.00", "56.50", "406.50", "100.00", "306.50",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("label", "discount", "amounts"),
    [
        ("Discount 10%", 6, ["200.00", "54.00", "10.00"]),
        ("Discount", 26, ["200.00", "34.00", "10.00"]),
        ("Discount 10%", 26, ["200.00", "60.00", "-26.00", "10.00"]),
        ("Discount 10% on furniture", 20, ["200.00", "60.00", "-20.00", "10.00"]),
        ("Discount", 70, ["200.00", "60.00", "-70.00", "10.00"]),
    ],
)
def test_a_discount_among_the_items_is_a_line_of_its_own_if_it_does_not_fit_the_item_above(label, discount, amounts):
    read = proved(f"""
        Description                   Qty      Price     Amount
        Desk                            2     100.00     200.00
        Lamp                            3      20.00      60.00
        {label:<40}{-discount:>15.2f}
        Plug                            2       5.00      10.00
                                     Total{270 - discount:>21.2f}
    """)
    assert read.lines("amount") == amounts


def test_pages_with_carried_sums_and_footers():
    read = proved("""
        Omschrijving     Aantal    Prijs     Bedrag
        Papier                2    10,00      20,00
        Over te dragen                        20,00

        Kapitaal € 25.000,00         Pagina 1 van 2
        \f
        Klantnummer                           10112

        Omschrijving     Aantal    Prijs     Bedrag
        Transport                             20,00
        Toner                 1    80,00      80,00
                         Subtotaal           100,00
                         Btw 21%              21,00
                         Totaal            € 121,00
    """)
    assert read.lines("amount") == ["20.00", "80.00"]
    assert read.metadata["places"]["total"]["page"] == 2


def test_sections_with_subtotals_and_their_summary():
    read = proved("""
        Leistung                Menge    E-Preis    G-Preis
        Fliesen abstemmen           2      50,00     100,00
        Wanne ausbauen              1      45,00      45,00
                       Summe Titel 1                 145,00
        Rohr verlegen               3      10,00      30,00
                       Summe Titel 2                  30,00

        Titel 1 Demontage                            145,00
        Titel 2 Rohre                                 30,00
                       Nettosumme                    175,00
                       19 % USt.                      33,25
                       Gesamtbetrag                  208,25
    """)
    assert read.lines("amount") == ["100.00", "45.00", "30.00"]


def test_a_till_receipt_with_tax_letters():
    read = proved("""
        Kassenbon
          3 x 1,19
        Milch                3,57 B
        Batterien           11,90 A
        SUMME EUR           15,47
        Bar                 20,00
        Rückgeld             4,53

        MwSt %   Netto   MwSt   Brutto
        A 19%    10,00   1,90    11,90
        B 7%      3,34   0,23     3,57
    """)
    assert read.lines("quantity", "unitPrice", "amount") == [("3", "1.19", "3.57"), (None, None, "11.90")]
    assert read.lines("description") == ["Milch", "Batterien"]
    assert read.texts("kind", "netTotal", "taxTotal", "total", "prepaid") == [
        "receipt",
        "13.34",
        "2.13",
        "15.47",
        "15.47",
    ]


def test_items_as_blocks_of_labels_and_values():
    read = proved("""
        Bezeichnung:   Glasreinigung       Menge                      4
                                           Preis pro Einheit       2,50
                                           Gesamtpreis (netto)    10,00

        Bezeichnung:   Seife               Menge                      1
                                           Preis pro Einheit      90,00
                                           Gesamtpreis (netto)    90,00

        Gesamtsumme (netto)        100,00
        Umsatzsteuer 19 %           19,00
        Gesamtsumme (brutto)       119,00
    """)
    assert read.lines("description", "quantity", "amount") == [("Glasreinigung", "4", "10.00"), ("Seife", "1", "90.00")]


def test_of_a_net_and_a_gross_column_the_net_one_gives_the_amounts():
    read = proved("""
        Položka    Množství   Cena za MJ   DPH %   Cena bez DPH      DPH     Celkem
        Paleta            3       100,00      21         300,00    63,00     363,00
                                      Celkem bez DPH                         300,00
                                      DPH 21 %                                63,00
                                      Celkem k úhradě                     363,00 Kč
    """)
    assert read.lines("unitPrice", "amount") == [("100.00", "300.00")]


def test_a_credit_note_credits_positive_amounts_however_it_prints_them():
    for sign in ("", "-"):
        read = proved(f"""
            Avoir n° AV-17

            Désignation     Qté     Prix unitaire      Total HT
            Huile            {sign}2             10,00        {sign}20,00
                                    Total HT             {sign}20,00
                                    TVA 20 %              {sign}4,00
                                    Total TTC            {sign}24,00 €
        """)
        assert read.texts("kind", "sign", "total") == ["creditNote", "-1", "24.00"]
        assert read.lines("quantity", "unitPrice", "amount") == [("2", "10.00", "20.00")]


def test_forints_have_no_decimals():
    read = proved("""
        Item        Qty     Price      Amount
        Chair         2    11.720      23.440
                           Total    23.440 Ft
    """)
    assert read.texts("total", "currency") == ["23440", "HUF"]


def test_an_old_balance_is_due_but_no_part_of_the_total():
    read = proved("""
        Description              Amount
        Advice                  $400.00
              Total             $400.00
              Previous balance  $100.00
              Amount due        $500.00
    """)
    assert read.texts("total", "amountDue", "prepaid") == ["400.00", "500.00", None]


@pytest.mark.parametrize("text", ["", "Dear customer,\nthank you for your letter of 3 March.", "1 2 3\n4,00 5,00"])
def test_a_page_that_is_no_invoice_is_not_proved(text):
    read = Read(text)
    assert read.doubts == ["No lines with amounts were found"]
    assert read.texts("total", "number") == [None, None]


def test_two_invoices_in_one_file_are_refused():
    page = "Invoice no. {}\nItem    Amount\nDesk     10.00\nTotal    10.00"
    with pytest.raises(UnreadableDocument, match=r"several invoices \(the numbers 'A-1', 'A-2'\)"):
        Read("\f".join(page.format(each) for each in ("A-1", "A-2")))
