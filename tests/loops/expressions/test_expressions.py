from fractions import Fraction

import pytest
from hypothesis import given

from common.values.codec import decode, encode
from loops.expressions import operators
from loops.expressions.errors import ExpressionError
from loops.expressions.values import ValueCompiler
from tests.support.strategies import amounts, texts

DOCUMENT = decode(
    """{"items": [3, 1, 2], "zero": 0, "no": false, "blank": "", "nothing": null, "zip": "007", "price": 19.90,
        "tiny": 0.00000001, "rates": {"19": "full"}, "template": "{{ 1 + 1 }}",
        "lines": [{"sku": "b", "n": 0.1, "tax": {"rate": 19}}, {"sku": "A", "n": 0.2}]}"""
)


def evaluate(source, locale=None, **more):
    compiler = ValueCompiler(locale)
    compiled = compiler.compile(source)
    assert compiler.faults == []
    return compiled({"d": DOCUMENT, **more})


@pytest.mark.parametrize(
    ("expression", "json"),
    [
        ("d.price", "19.90"),
        ("['2026-03-02' | date([]), '1.5' | number([])]", '["2026-03-02",1.5]'),
        ("d.price * 3", "59.70"),
        ("[d.missing[:3] | default('n'), d.nothing[:3] | default('n'), d.zip[:2] | default('n')]", '["n","n","00"]'),
        (r"'see INV-42' | match('\bINV-([0-9]+)\b')", '"42"'),
        ("0.1 + 0.2", "0.3"),
        ("12345678901234567890.123456789012 + 1", "12345678901234567891.123456789012"),
        ("-12345678901234567890123456789.01 | abs", "12345678901234567890123456789.01"),
        ("2 / 3", "0." + "6" * 37 + "7"),
        ("100 / 0.1", "1000"),
        ("0 * -1.5", "0.0"),
        ("[-7 // 2, -7.0 // 2, -7 % 2, -7.5 % 2]", "[-4,-4,1,0.5]"),
        ("[1.1 ** 2, 2 ** -2, 2 ** 64, 0 ** 0]", "[1.21,0.25,18446744073709551616,1]"),
        ("[2.5 | round, -2.5 | round, 1 | round(2), 1250 | round(-2), -0.001 | round(2)]", "[3,-3,1.00,1300,0.00]"),
        ("1.01 | round(1, 'ceil')", "1.1"),
        ("[true == 1, [0] == [false], 1 == 1.0, '1' == 1, 1 in [true]]", "[false,false,true,false,false]"),
        ("1 < 2 <= 2", "true"),
        ("[d.items, d['items'][-1], d.items[1:], d.zip[:2], d.rates[19]]", '[[3,1,2],2,[1,2],"00","full"]'),
        ("d.items[4 / 2]", "2"),
        ("d.items + [4]", "[3,1,2,4]"),
        ("{'a': null, d.zip: none}", '{"a":null,"007":null}'),
        ("[d.zero, d.no, d.blank, d.nothing] | map('default', 'x')", '[0,false,"","x"]'),
        ("[d.a.b.c | default(1), d.nothing.b | default(2), d.items[9] | default(3), gone.x | default(4)]", "[1,2,3,4]"),
        ("d.absent | trim | default(d.missing | default('x'))", '"x"'),
        ("d.zip | default(d.absent)", '"007"'),
        ("[d.absent is defined, d.nothing is defined, d.nothing is none]", "[false,true,true]"),
        ("d.nothing | trim | upper | lower | replace('a', 'b') | string | match('a') | number | date", "null"),
        ("d.lines | sum(attribute='n')", "0.3"),
        ("d.lines | map(attribute='tax.rate', default=0)", "[19,0]"),
        ("d.lines | selectattr('n', '>', 0.1) | map(attribute='sku')", '["A"]'),
        ("d.lines | rejectattr('tax', 'defined') | length", "1"),
        ("d.lines | sort(attribute='sku') | join('/', attribute='sku')", '"A/b"'),
        ("[d.items | min, d.items | max, d.items | first, d.items | last, [] | first, [] | sum]", "[1,3,3,2,null,0]"),
        ("[1, 1.0, true, 'a', 'A', [1], [1]] | unique", '[1,true,"a","A",[1]]'),
        ("[d.rates | list, ' a  b ' | split, d.items | sort(reverse=true)]", '[["19"],["a","b"],[3,2,1]]'),
        ("{'p': d.price} | tojson", r'"{\"p\":19.90}"'),
        ("['PO-17' | match('[0-9]+'), 'x' | match('[0-9]')]", '["17",null]'),
        ("[1.01 is near(1, 0.01), 98 is near(100, '2%'), -102.1 is near(-100, '2%')]", "[true,true,false]"),
        ("['a@example.com' is email, 'a@' is email, d.nothing is email]", "[true,false,false]"),
        ("['DE 136 695 976' is vat_id, 'DE136695977' is vat_id, 'x' is vat_id]", "[true,false,false]"),
        ("[d.zip is number, d.zip is string, true is number]", "[false,true,false]"),
        ("['a' if d.no else 'b', 'a' if d.no]", '["b",null]'),
        ("d.template", '"{{ 1 + 1 }}"'),
    ],
)
def test_an_expression_gives_its_exact_value(expression, json):
    assert encode(evaluate(f"{{{{ {expression} }}}}")).decode() == json


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ d.zip }}{{ d.zero }}", "0070"),
        (" {{ d.price }}", " 19.90"),
        ("<{{ d.nothing }}|{{ d.no }}|{{ d.tiny }}|{{ d.items }}>\n", "<|false|0.00000001|[3,1,2]>\n"),
        ("{#1} {{ d.zip ~ d.nothing ~ 1.50 }}", "{#1} 0071.50"),
    ],
)
def test_longer_text_stays_text(source, text):
    assert evaluate(source) == text


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("d.lines[1].tax.rate", r"d.lines\[1\].tax is missing: d.lines\[1\] has the keys sku, n"),
        ("d.items[3]", "array of 3"),
        ("d.zip[0]", "d.zip is text"),
        ("d.items.count", "d.items.count is missing"),
        ("d.zip.__class__", "is missing"),
        ("gone.payload", "gone was skipped"),
        ("{'a': d.absent}", "absent"),
        ("d.absent is none", "absent"),
        ("(d.absent + 1) | default(0)", "absent"),
        ("d.lines | sum(attribute='m') | default(0)", r"array\[0\].m is missing"),
        ("d.lines | selectattr('m')", "m is missing"),
        ("d.zip + 1", "number filter"),
        ("'a' + 'b'", "needs a number"),
        ("d.items * 2", "needs a number"),
        ("d.nothing + 1", "null"),
        ("true + 1", "needs a number"),
        ("[1, null] | sum", "null"),
        ("d.zip > 1", "Cannot order"),
        ("[1, 'a'] | sort", "Cannot order"),
        ("1 / 0", "Division by zero"),
        ("0 / 0.0", "Division by zero"),
        ("1 % 0", "Division by zero"),
        ("0 ** -1", "Division by zero"),
        ("9 ** (9 ** 9)", "100 digits"),
        ("1e100 + 1e-100", "100 digits"),
        ("(-1) ** 0.5", "no exact value"),
        ("1 | round(1e99)", "100 digits"),
        ("d.items | upper", "needs text"),
        ("1 is near(1, -1)", "tolerance"),
        ("big | replace('', big)", "25 MB"),
        ("big | list | join(big)", "25 MB"),
        ("big | list | map('replace', 'a', big)", "25 MB"),
        ("[" + "big, " * 30 + "]", "25 MB"),
        (" ~ ".join(["big"] * 30), "25 MB"),
    ],
    ids=lambda text: text[:40],
)
def test_an_error_names_its_cause(expression, words):
    with pytest.raises(ExpressionError, match=words):
        evaluate(f"{{{{ {expression} }}}}", big="a" * 1_000_000)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ d.zip.upper() }}", "Calls"),
        ("{% if d %}x{% endif %}", "Statements"),
        ("{% raw %}x{% endraw %}", "Statements"),
        ("{{-1.5}}", "leave a space"),
        ("{{ d.zip | uper }}", "did you mean upper"),
        ("{{ d.zip | int }}", "did you mean number"),
        ("{{ d.items | map('center', 9) }}", "Unknown filter center"),
        ("{{ d.items | selectattr('a', 'callable') }}", "Unknown test callable"),
        ("{{ d.zip | replace('a') }}", "wrong arguments"),
        ("{{ d.zip | replace(*d.items) }}", "unpacked"),
        ("{{ d.zip | match('(a') }}", "pattern"),
        ("{{ d.zip | number('xx_YY') }}", "locale"),
        ("{{ d.zip", "Syntax error"),
        ("{{ }}", "Syntax error"),
        (r"{{ '\x00' }}", "NUL"),
        ("{{ 1e101 }}", "exponent"),
        ("{{ " + "(" * 1900 + "1" + ")" * 1900 + " }}", "nested too deeply"),
        ("{{ " + "(" * 151 + "1" + ")" * 151 + " }}", "nested too deeply"),
        ("{{ " + "1+" * 1900 + "1 }}", "nested too deeply"),
        ("{{ '" + "a" * 4000 + "' }}", "4,000"),
    ],
    ids=lambda text: text[:40],
)
def test_what_is_no_plain_expression_is_refused_when_compiled(source, words):
    compiler = ValueCompiler()
    compiler.compile({"nested": [source]})
    assert words in compiler.faults[0]


def test_the_pipelines_locale_applies_unless_the_filter_names_one():
    assert evaluate("{{ [['1.234'] | map('number'), '1.234' | number('en_US') | string] }}", "de_DE") == [
        [1234],
        "1.234",
    ]


def test_a_pattern_that_makes_backtracking_explode_is_matched():
    assert evaluate("{{ text | match('^(a+)+$') }}", text="a" * 10_000 + "b") is None


@given(amounts, amounts, amounts)
def test_sums_and_products_are_exact(a, b, c):
    assert Fraction(evaluate("{{ a * b * c + a - b }}", a=a, b=b, c=c)) == (
        Fraction(a) * Fraction(b) * Fraction(c) + Fraction(a) - Fraction(b)
    )


@given(texts)
def test_text_is_never_retyped_or_evaluated(text):
    assert evaluate(["{{ t }}", "{{ t }}{{ t }}"], t=text) == [text, text * 2]


def test_line_ends_stay_as_they_are_written():
    assert evaluate("a\r\nb\r{{ x\r\n| split('\r\n') | join('\r') }}\n", x="c\r\nd\ne") == "a\r\nb\rc\rd\ne\n"


@pytest.mark.parametrize("source", ["{{ d.price * 1,19 }}", "Gross: {{ 1,19 * d.price }}"])
def test_a_decimal_comma_does_not_make_an_array(source):
    compiler = ValueCompiler()
    compiler.compile(source)
    assert "with a point" in compiler.faults[0]


@pytest.mark.parametrize(
    ("start", "end", "levels"),
    [("(", ")", 150), ("[", "]", 128), ("{'a': ", " }", 128), ("zeros[", "]", 149), ("gone | default(", ")", 149)],
)
def test_an_expression_can_be_as_deep_as_the_manual_says(start, end, levels):
    assert b"0" in encode(evaluate("{{ " + start * levels + "0" + end * levels + " }}", zeros=[0]))


def test_a_long_array_is_not_scanned_for_each_search(monkeypatch):
    compared, equal = [], operators.equal
    monkeypatch.setattr(operators, "equal", lambda left, right: compared.append(left) or equal(left, right))
    known = [*range(1, 500), [0], {"a": False}, "0"]
    asked = decode('[500, 501, 1.0, true, 0, "0", "1", [0.0], [false], {"a": false}, {"a": 0}, null]') * 20
    found = decode('[1.0, "0", [0.0], {"a": false}]') * 20
    rows = evaluate("{{ rows | selectattr('v', 'in', known) }}", rows=[{"v": v} for v in asked], known=known)
    assert encode([row["v"] for row in rows]) == encode(found)
    assert [each for each in asked if evaluate("{{ each in known }}", each=each, known=known)] == found
    assert len(compared) < 2_000
