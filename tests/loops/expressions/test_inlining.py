"""An inlined expression gives exactly the value of its closures, and raises where they do."""

import random
from decimal import Decimal

import pytest

from common.values.codec import encode
from loops.expressions.errors import ExpressionError
from loops.expressions.inlining import Inliner
from loops.expressions.values import ValueCompiler

SCOPE = {"a": {"n": 3, "d": Decimal("2.50"), "t": " x,y ", "z": None, "b": True, "l": [1, 2], "o": {"n": 0}}}
ATOMS = [*(f"a.{key}" for key in [*SCOPE["a"], "o.n", "gone", "t.n", "l[0]"]), "a['n']", "1", "1.0", "'1,5'", "null"]
FORMS = [
    *(f"(# {symbol} #)" for symbol in ("+", "-", "*", "/", "//", "%", "**", "~", "and", "or")),
    *(f"(# {symbol} #)" for symbol in ("==", "!=", "<", "<=", ">", ">=", "in", "not in")),
    *(f"(# | {name})" for name in ("upper", "trim", "length", "number", "abs", "default(#)", "round(#)", "join(#)")),
    *(f"(# is {name})" for name in ("defined", "number", "near(#, tolerance=#)")),
    *("(not #)", "(-#)", "(# if # else #)", "(# if #)", "(# < # < #)", "[#, #]", "{'k': #}", "(#)[#]", "(#).n"),
]


def expression(chance, depth):
    form = chance.choice(FORMS if depth else ATOMS)
    while "#" in form:
        form = form.replace("#", expression(chance, chance.randrange(depth)), 1)
    return form


def config_value(chance):
    first, second = (f"{{{{ {expression(chance, chance.randrange(4))} }}}}" for _ in range(2))
    return chance.choice([first, first, first, f"{first}-{second}", [first, 1], {"k": first, "in": {"k": second}}])


def result(evaluate, errors):
    try:
        return encode(evaluate())
    except errors:
        return None


def inlined(value, in_key=False):
    inliner = Inliner("de", changing=())
    source = inliner.value(value, in_key)
    return source, lambda: eval(source, inliner.namespace | {"scope": SCOPE})


@pytest.mark.parametrize("in_key", [False, True])
def test_random_expressions_agree(in_key):
    chance, values = random.Random(in_key), 0
    for value in (config_value(chance) for _ in range(1_500)):
        compiler = ValueCompiler("de", in_key)
        closure = compiler.compile(value)
        assert not compiler.faults
        expected = result(lambda: closure(SCOPE), ExpressionError)  # noqa: B023
        assert result(inlined(value, in_key)[1], Exception) == expected, value
        values += expected is not None
    assert values > 500


def test_no_text_of_the_pipeline_is_in_the_source():
    source, evaluate = inlined({"mark')": "mark {{ a['mark\\')'] if false else 'mark\\n' | trim(chars='k') }}"})
    assert ("mark" in source, evaluate()) == (False, {"mark')": "mark mark\n"})


def test_the_deepest_and_widest_values_compile():
    nested = "{{ " + "(" * 140 + "1" + " + 1)" * 140 + " }}"
    for _ in range(55):
        nested = [nested]
    assert encode(inlined(nested)[1]()).strip(b"[]") == b"141"
    assert inlined(["{{ a.n }}"] * 1_000)[1]() == [3] * 1_000
