"""For any input, a parser either returns a value that can be stored or raises its own error.

Set FUZZ_SEEDS=100000 for a long run. Each target returns whether its input was accepted, so that a parser which refuses
everything fails the test too.
"""

import io
import os
import re
import zipfile
from datetime import date
from decimal import Decimal
from functools import cache
from random import Random

import pytest

from common.exceptions import Refusal
from common.values.codec import decode, encode
from ingest.readers.reading import UnreadableDocument
from loops.definitions import text
from loops.definitions.publishing import check
from loops.definitions.starters import starters
from loops.expressions.amounts import read_amount
from loops.expressions.dates import read_date
from loops.expressions.errors import ExpressionError
from loops.expressions.filters import FILTERS
from loops.expressions.locales import Unreadable
from loops.expressions.predicates import PREDICATES
from loops.expressions.values import ValueCompiler
from tests.fuzz.mutations import ODD_TEXTS, ODD_VALUES, damage_bytes, damage_text, damage_value
from tests.ingest.readers.invoices import CII, EXPECTED, UBL, pdf
from tests.ingest.readers.support import read
from tests.ingest.readers.test_extractors import RESPONSES
from tests.ingest.readers.test_workbooks import book, by_xlsxwriter

LOCALES = [None, None, "de_DE", "en_US", "fr_CH", "ja_JP", "ar_EG", "hi_IN"]
AMOUNTS = ["27,80", "1.234,56", "1,234.56", "3 038,14 EUR", "1'234.50", "$-1,136.16", "(12.50)", "12,-", "1e3", "5%"]
DATES = ["2026-03-02", "2026-03-02T10:00:00+01:00", "02.03.2026", "3/14/26", "2nd of March 2026", "2026年3月2日"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "~", "==", "<", "in", "not in", "and", "or"]
TABLES = [
    'Prices\n\nsku;price;due\n007;"1.234,50";02.03.2026\n"a\nb";2;\nTotal;1.236,50;\n',
    "sep=,\r\nsku,price,due\r\nA,1.25,2026-03-02\r\nB,(3),3/14/26\r\n",
    '{"sku":"A","price":1.50,"due":"2026-03-02"}\n{"sku":7,"price":"2,5"}\n',
]
COLUMNS = {"sku": {}, "price": {"type": "number"}, "due": {"type": "date", "required": False}}


def assert_storable(value):
    """Assert that the value survives a JSON round trip (no NaN, float or lone surrogate), and has no NUL."""
    assert decode(encode(value)) == value and b"\\u0000" not in encode(value).replace(b"\\\\", b"")


def some_expression(random, depth):
    def part():
        return some_expression(random, depth - 1)

    def arguments():
        return f"({', '.join(part() for _ in range(random.choice((0, 0, 1, 1, 2, 3))))})"

    if depth <= 0 or random.random() < 0.3:
        word = random.choice([*FILTERS, *PREDICATES, "sku", "ceil", "(a*)*b", "2%", *AMOUNTS, *DATES])
        return random.choice([f"odd[{random.randrange(len(ODD_VALUES))}]"] * 3 + ["lines", "odd.x", "2", repr(word)])
    return random.choice([
        lambda: f"({part()} | {random.choice(list(FILTERS))}{arguments()})",
        lambda: f"({part()} | {random.choice(list(FILTERS))}{arguments()})",
        lambda: f"(lines | {random.choice(list(FILTERS))}(attribute={part()}))",
        lambda: f"({part()} is {random.choice([*filter(str.isidentifier, PREDICATES)])}{arguments()})",
        lambda: f"({part()} {random.choice(OPERATORS)} {part()})",
        lambda: random.choice(["-{}", "{}[{}]", "{}[{}:{}]", "[{}, {}]", "{{ {}: {} }}", "({} if {} else {})"]).format(
            part(), part(), part()
        ),
    ])()  # fmt: skip


def expressions(random):
    source = f"{{{{ {some_expression(random, random.randint(1, 3))} }}}}"
    compiler = ValueCompiler(random.choice(LOCALES))
    evaluate = compiler.compile(damage_text(random, source) if random.random() < 0.2 else source)
    lines = [{"sku": "b", "n": Decimal("0.1")}, {"sku": random.choice(ODD_VALUES)}]
    try:
        assert_storable(evaluate({"odd": ODD_VALUES, "lines": lines}))
    except ExpressionError:
        return False
    return not compiler.faults


def amounts(random):
    written = damage_text(random, random.choice(AMOUNTS), [*ODD_TEXTS, *AMOUNTS])
    try:
        assert_storable(read_amount(written, random.choice([None, ".", ","])))
    except Unreadable:
        return False
    return True


def dates(random):
    written = damage_text(random, random.choice(DATES), [*ODD_TEXTS, *DATES])
    try:
        day = read_date(written, random.choice(LOCALES))
    except Unreadable:
        return False
    assert date.fromisoformat(day).isoformat() == day
    return True


@cache
def good_definitions():
    return [text.load(starter.text.encode()) for starter in starters()]


def definitions(random):
    """Check a damaged pipeline definition. It is never run."""
    if random.random() < 0.1:
        words = [*ODD_TEXTS, "&a ", "*a", "<<: ", "!!int ", "!!float ", "!x ", "? ", "---\n", "%YAML 1.3\n", '"\\U9']
        content = damage_text(random, random.choice(starters()).text[:1500], words).encode()
    else:
        content = encode(damage_value(random, random.choice(good_definitions())))
    try:
        report = check(text.load(content))
    except Refusal as refusal:
        assert_storable(refusal.faults)
        return False
    assert_storable(report.faults + report.warnings)
    return not report.faults


@cache
def good_files():
    rows = [["sku", "price", "due"], ["A", 1.5, date(2026, 3, 2)], [7, "=B2", None]]
    shared = by_xlsxwriter(1.5, "=B2", ("=B2", 1.5), True, layout="[h]:mm", date_1904=True)
    return {
        "xlsx": book(Prices=rows[:2], Other=[["code", "cost", "day"], *rows[1:]]),
        "shared": shared,
        "pdf": pdf({"factur-x.xml": CII}),
    }


def damaged_workbook(random):
    saved, good = io.BytesIO(), good_files()[random.choice(["xlsx", "shared"])]
    with zipfile.ZipFile(io.BytesIO(good)) as old, zipfile.ZipFile(saved, "w") as new:
        chosen = random.choice(["xl/worksheets/sheet1.xml", random.choice(old.namelist())])
        for name in old.namelist():
            xml = old.read(name).decode()
            new.writestr(name, damage_xml(random, xml) if name == chosen else xml)
    return saved.getvalue()


def damage_xml(random, xml):
    """Damage the XML, usually inside a value so that it stays well formed."""
    if random.random() < 0.2:
        return damage_text(random, xml)
    start, end = random.choice([found.span() for found in re.finditer(r'(?<=>)[^<\s][^<]*|(?<==")[^"]+', xml)])
    return xml[:start] + damage_text(random, xml[start:end]) + xml[end:]


def readers(random):
    """Read a damaged file. Return its format, or False if it was refused."""
    encoding = random.choice(["utf-8", "utf-8", "utf-16", "cp1252"])
    content = random.choice([
        lambda: damage_text(random, random.choice(TABLES)).encode(encoding, "replace"),
        lambda: damage_bytes(random, random.choice([*TABLES, UBL]).encode(encoding, "replace")),
        lambda: damage_xml(random, random.choice([UBL, CII])).encode(),
        lambda: encode(damage_value(random, random.choice(list(RESPONSES.values())))),
        lambda: damage_bytes(random, random.choice(list(good_files().values()))),
        lambda: damaged_workbook(random),
    ])()  # fmt: skip
    try:
        reading = read(content, random.choice(LOCALES), **random.choice([{}, {"columns": COLUMNS}]))
    except UnreadableDocument as refusal:
        assert_storable(str(refusal))
        return False
    assert_storable(reading and list(reading))
    return reading.format if reading else "json"


def run_seeds(target):
    """Call the target once for each seed, and list the results for the inputs that it accepted."""
    seeds, results = int(os.environ.get("FUZZ_SEEDS", 400)), []
    for seed in range(seeds):
        try:
            results.append(target(Random(seed)))
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    accepted = list(filter(None, results))
    assert seeds / 50 < len(accepted) < seeds
    return accepted


@pytest.mark.parametrize("target", [expressions, amounts, dates, definitions])
def test_damaged_input_is_read_or_refused(target, database):
    run_seeds(target)


def test_damaged_files_are_read_or_refused_and_some_of_each_format_are_read():
    assert set(run_seeds(readers)) >= {"csv", "jsonl", "xlsx", "ubl", "cii", "textract", "azure", "documentai"}


def test_the_files_are_read_correctly_before_they_are_damaged():
    locales = ["de_DE", "en_US", None]
    prices = [read(*each, columns=COLUMNS).column("price") for each in zip(TABLES, locales, strict=True)]
    assert prices == [[Decimal("1234.50"), 2], [Decimal("1.25"), -3], [Decimal("1.50"), Decimal("2.5")]]
    assert read(good_files()["xlsx"]).column("price") == [Decimal("1.5")]
    assert [read(each).payload["total"] for each in (UBL, CII, good_files()["pdf"])] == [EXPECTED["total"]] * 3
