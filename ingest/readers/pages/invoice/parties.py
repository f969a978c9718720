"""Finds the seller and the buyer, their tax ids, and the seller's bank accounts."""

import re
from collections.abc import Iterator, Sequence

from stdnum import iban, numdb
from stdnum.eu import vat

from ingest.readers.pages.invoice.fields import Fields, Found
from ingest.readers.pages.invoice.labelled import Labelled, find_values
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row, cells_above, cells_below

_VAT_COUNTRIES = "AT|BE|BG|CY|CZ|DE|DK|EE|EL|ES|EU|FI|FR|GB|HR|HU|IE|IT|LT|LU|LV|MT|NL|NO|PL|PT|RO|SE|SI|SK|XI"
_TAX_ID = re.compile(
    rf"""
    (?<![0-9A-Z/-])
    (?P<value>
        (?:(?:{_VAT_COUNTRIES}|CHE)[ -]?)?
        (?:[A-Z]{{1,4}}-?(?=[0-9]{{2}})|U\ )?
        [0-9][0-9A-Z]*(?:[./-][0-9A-Z]+|\ [0-9]+[A-Z]?[0-9]*(?![\w,])|\ B[0-9]{{2}})*
    )
    """,
    re.VERBOSE,
)
_VAT_ID = re.compile(rf"(?!EUR)(?:{_VAT_COUNTRIES}|CHE)[ -]?[0-9A-Z]{{0,2}}[0-9 .-]{{7,}}")
_IBAN = re.compile(r"(?<![0-9A-Z])(?:IBAN)?(?P<value>[A-Z]{2} ?[0-9]{2}(?: ?[0-9A-Z]){10,30})")
_POLISH_ACCOUNT = re.compile(r"(?<![0-9A-Z])(?<![0-9A-Z]{2} )(?P<value>[0-9]{2}(?: ?[0-9]{4}){6})(?![0-9])")
_ANY_TEXT = re.compile(r"(?P<value>[^\s|•·●:][^|•·●:]*?)(?=\s*(?:[|•·●]|, (?![A-Z]\w{1,3}\.?$)| [-\N{EN DASH}] |$))")
_SIDES = {"seller": (Tag.SELLER, Tag.FROM), "buyer": (Tag.BUYER, Tag.TO)}
_BLOCK_ROWS = 12


def read_parties(rows: Sequence[Row], table_rows: set[Row], fields: Fields) -> None:
    """Set the names and tax ids of the seller and the buyer."""
    table_end = max((row.index for row in table_rows), default=len(rows))
    tax_ids = list(_tax_ids(rows, table_rows, table_end))
    buyer_ids = {_compact(found.value) for side, found in tax_ids if side == "buyer"}
    # An invoice must state the seller's id. So one that nothing marks as the buyer's is it, unless there are several.
    unmarked = [found for side, found in tax_ids if not side and _compact(found.value) not in buyer_ids]
    fields.settle("buyer.taxId", (found for side, found in tax_ids if side == "buyer"))
    fields.settle("seller.taxId", [*(found for side, found in tax_ids if side == "seller"), *unmarked])
    names = list(_labelled_names(rows, table_rows))
    fields.settle("buyer.name", [found for side, found in names if side == "buyer"][:1])
    sellers = [found for side, found in names if side == "seller"][:1]
    fields.settle(
        "seller.name", sellers or _unlabelled_sellers(rows, table_rows, table_end, fields), warn_if_missing=True
    )


def find_accounts(rows: Sequence[Row], table_rows: set[Row]) -> list[Found]:
    """Return the IBANs to pay to. One with wrong check digits counts only if it is labelled as an account."""
    accounts = []
    for found in [*find_values(rows, _IBAN, table_rows), *find_values(rows, _POLISH_ACCOUNT, table_rows)]:
        text = _cut_to_length(found.text)
        number = f"PL{text}" if text[0].isdigit() else text
        is_labelled = (
            any(label.has(Tag.ACCOUNT) for label in found.labels) and not text[0].isdigit() and bool(_iban_length(text))
        )
        context = read_label(" ".join([found.before, *(label.text for label in found.labels)]))
        # With a direct debit, the invoice names the buyer's own account.
        is_buyers = context.has(Tag.DIRECT_DEBIT) or any(label.has(Tag.BUYER) for label in found.labels)
        if (is_labelled or iban.is_valid(number, check_country=False)) and not is_buyers:
            accounts.append(Found(number, found.cell.part(found.start, found.start + len(text))))
    return accounts


def _iban_length(text: str) -> int:
    """Return the length of the country's IBANs, or 0 if it has none."""
    structure = numdb.get("iban").info(text[:2])[0][1].get("bban")
    return 4 + sum(map(int, re.findall("[0-9]+", structure))) if structure else 0


def _cut_to_length(text: str) -> str:
    """Remove what follows an IBAN in capitals, such as `BIC`."""
    length, words = _iban_length(text), text.split()
    while (
        len(words) > 1
        and length
        and (len("".join(words[:-1])) >= length or words[-1].isalpha() and len("".join(words)) != length)
    ):
        words.pop()
    return " ".join(words)


def _tax_ids(rows: Sequence[Row], table_rows: set[Row], table_end: int) -> Iterator[tuple[str | None, Found]]:
    """Yield each tax id with whose it is, if the page says so. A VAT id ranks before a national number."""
    for found in find_values(rows, _TAX_ID, table_rows):
        if re.search(r"[.,][0-9]{2}(?![0-9.])", found.cell.text[found.end - 3 : found.end + 3]):
            continue  # An amount of tax.
        is_vat_id = bool(_VAT_ID.match(found.text))
        names = (Tag.TAX_ID, Tag.TAX) if is_vat_id else (Tag.TAX_ID,)
        label = next(
            (each for each in found.labels if each.has(*names) or (each.has(Tag.TAX) and each.has(Tag.NUMBER))), None
        )
        if not label and is_vat_id and vat.is_valid(found.text):
            label = read_label(found.before)
        if (
            label
            and 7 <= len(_compact(found.text)) <= 20
            and not any(each.has(Tag.ACCOUNT) for each in found.labels[:1])
        ):
            side = _side(label) or _side_of_block(found) or ("seller" if found.row.index > table_end else None)
            rank = (0 if is_vat_id else 3) + (0 if side else 1 if _is_in_letterhead(found) else 2)
            yield side, Found(found.text, found.place, rank)


def _is_in_letterhead(found: Labelled) -> bool:
    """Return whether the value is in a block of text that starts at the top of the first page."""
    block = [found.row, *(row for row, _ in cells_above(found.rows, found.row, found.cell, 1))]
    return len(block) <= _BLOCK_ROWS and block[-1].index < 4


def _side(label: Label) -> str | None:
    return "buyer" if label.has(Tag.BUYER) else "seller" if label.has(Tag.SELLER) else None


def _side_of_heading(text: str) -> str | None:
    """Return the party that a heading such as `Bill to` introduces."""
    label = read_label(text.partition(":")[0])
    sides = [
        side
        for side, tags in _SIDES.items()
        if label.has_only(*tags, Tag.DESCRIPTION, Tag.INVOICE, Tag.DATE) and label.has(*tags)
    ]
    return sides[0] if len(sides) == 1 and not re.search("[0-9]", label.text) else None


def _side_of_block(found: Labelled) -> str | None:
    """Return the party whose heading stands above a value, or above the label to its left."""
    left = [cell for cell in found.row.cells if cell.box.right <= found.cell.box.left and cell.text != ":"]
    start = found.cell if found.before.strip() or not left or not found.label_on_left else left[-1]
    for row, cell in [(found.row, start), *list(cells_above(found.rows, found.row, start, 2.5))[:_BLOCK_ROWS]]:
        # A heading may also stand to the left of its block's first line.
        beside = [each for each in row.cells if 0 <= cell.box.left - each.box.right < 4 * cell.box.height]
        if side := next(filter(None, (_side_of_heading(each.text) for each in [cell, *beside])), None):
            return side
        # Two headings side by side may each be centred over its block.
        pair = [
            (side, each.box)
            for each in found.rows[max(0, row.index - 1)].cells
            if (side := _side_of_heading(each.text))
        ]
        if len(pair) == 2 and pair[0][0] != pair[1][0]:
            return pair[start.box.center_x > (pair[0][1].right + pair[1][1].left) / 2][0]
    return None


def _labelled_names(rows: Sequence[Row], table_rows: set[Row]) -> Iterator[tuple[str, Found]]:
    """Yield the names that follow a party's heading: after its colon, close beside it, or below it."""
    for row in rows:
        for index, cell in enumerate(() if row in table_rows else row.cells):
            if not (side := _side_of_heading(cell.text)) or read_label(cell.text).has(Tag.DATE):
                continue
            beside = [
                each
                for each in row.cells[index + 1 : index + 2]
                if each.box.left - cell.box.right < 4 * cell.box.height
            ]
            below = [each for _, each in cells_below(rows, row, cell, 2)][:1]
            own = cell.part(len(cell.text.partition(":")[0]) + 1, len(cell.text))
            if name := next((each for each in [own, *beside, *below] if _may_be_name(each)), None):
                yield side, Found(name.text, name)


def _may_be_name(cell: Cell) -> bool:
    label = read_label(cell.text)
    is_label = ":" in cell.text or (label.is_understood and not label.has(Tag.LEGAL_FORM))
    return bool(re.match(r"[^\W\d]", cell.text)) and not is_label and not re.search("[0-9]{3}|@", cell.text)


def _unlabelled_sellers(rows: Sequence[Row], table_rows: set[Row], table_end: int, fields: Fields) -> Iterator[Found]:
    """Yield the companies that stand where only the seller does: above its tax id, in the footer, or in the letterhead."""
    buyer, tax_id = fields.value("buyer.name"), fields.found.get("seller.taxId")
    companies = [
        each
        for each in find_values(rows, _ANY_TEXT, table_rows)
        if _is_company(each.text) and each.text != buyer and _side_of_block(each) != "buyer"
    ]
    for each in companies:
        is_sender_line = len(re.findall(r"[|•·●]|, | [-\N{EN DASH}] ", each.cell.text)) > 1 and not each.start
        if is_sender_line or (each.row.index > table_end and not each.start):
            yield Found(each.text, each.place, 0 if is_sender_line else 1)
        elif tax_id and any(
            tax_id.place.words[0] in cell.words
            for _, cell in list(cells_below(rows, each.row, each.cell, 1))[:_BLOCK_ROWS]
        ):
            yield Found(each.text, each.place, 2)
    # The first company may be the buyer, under a letterhead that is a picture. It is not if the buyer is labelled.
    if companies and (buyer or companies[0].row.index < 2):
        yield Found(companies[0].text, companies[0].place, 3)


def _is_company(text: str) -> bool:
    label = read_label(text)
    ends_with_legal_form = read_label(" ".join(text.split()[-3:])).terms[-1:] and Tag.LEGAL_FORM in label.terms[-1]
    return (
        bool(ends_with_legal_form)
        and 1 < len(text.split()) <= 8
        and text[0].isupper()
        and not re.search("[0-9]{3}|©", text)
        and not label.has(Tag.ACCOUNT)
    )


def _compact(text: str) -> str:
    return re.sub(r"\W", "", text)
