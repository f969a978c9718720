from decimal import Decimal

import pytest
from django.core.exceptions import ImproperlyConfigured

import lineloop
from common.values.codec import encode
from lineloop.nodes import NodeType, Outcome, register
from tests.support.pipelines import define, loop, values, write

pytestmark = pytest.mark.usefixtures("database")


def test_a_float_is_the_decimal_that_it_prints_as():
    assert lineloop.publish(define(loop(), write())) == {"slug": "test", "version": 1, "warnings": []}
    lineloop.run("test", [0.1, Decimal("19.90")])
    assert encode(values()) == b"[0.1,19.90]"


@pytest.mark.parametrize("number", [float("nan"), float("inf"), Decimal("NaN"), object()])
def test_what_is_no_json_is_refused(number):
    lineloop.publish(define(loop(), write()))
    with pytest.raises(lineloop.Refusal):
        lineloop.run("test", [number])


def test_a_repeated_key_gives_the_first_run_and_a_dry_run_stores_nothing():
    lineloop.publish(define(loop(), write(value="{{ upload.metadata.params.by }}")))
    first, second = (lineloop.run("test", b"[1]", params={"by": "desk"}, idempotency_key="a") for _ in range(2))
    assert len(lineloop.run("test", b"[1]", params={"by": "x"}, dry_run=True)["writes"]) == 1
    assert (first["id"], values()) == (second["id"], ["desk"])


def test_the_key_of_a_reverted_run_is_refused(api):
    lineloop.publish(define(loop(), write()))
    api.post(f"runs/{lineloop.run('test', [1], idempotency_key='a')['id']}/revert")
    with pytest.raises(lineloop.Refusal, match="run_reverted"):
        lineloop.run("test", [1], idempotency_key="a")


def test_a_refusal_has_every_fault():
    with pytest.raises(lineloop.Refusal) as refused:
        lineloop.publish(define(loop("")))
    assert {fault["code"] for fault in refused.value.faults} == {"empty_loop", "source_required"}


def test_a_built_in_type_cannot_be_replaced():
    class Impostor(NodeType):
        type_name = "store"

    with pytest.raises(ImproperlyConfigured):
        register(Impostor)


def test_an_outcome_takes_its_findings_as_the_third_argument():
    finding = {"message": "Loud."}
    assert Outcome("payload", None, [finding]).findings == [finding]
