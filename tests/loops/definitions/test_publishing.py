from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection
from hypothesis import given

from common.exceptions import Refusal
from common.values.codec import encode
from loops.definitions import text
from loops.definitions.publishing import publish
from stores.models import Store
from tests.support.pipelines import compute, define, link, loop, reread, submit, work_off, write
from tests.support.strategies import json_values


def test_what_is_put_is_what_is_got(api):
    edges = [link("upload", "loop", {"if": "{{ true }}"}), link("loop", "a", when="failure", recover=True)]
    definition = define(loop(), write(value={"z": Decimal("1.10"), "a": 1}), compute("a", None), edges=edges, name="N")
    assert api.request("PUT", "pipelines/test", definition).status == 201
    got = api.get("pipelines/test")
    assert got == definition | {"version": 1, "warnings": []}
    assert b'{"z":1.10,"a":1}' in encode(got)
    assert api.get("pipelines") == {"results": [got], "next": None}


def test_only_a_change_of_meaning_makes_a_version(api):
    def version(value, **options):
        return api.publish(define(compute("a", value), **options))["version"]

    assert [version(Decimal("1.0")), version(Decimal("1.0"), commit="step"), version(Decimal("1.00"))] == [1, 1, 2]


def test_a_refused_definition_leaves_nothing_behind(api):
    assert api.request("PUT", "pipelines/test", define(loop())).refusal == (400, "empty_loop")
    assert api.request("PUT", "pipelines/other", define()).refusal == (400, "invalid_config")
    assert not Store.objects.exists() and api.get("pipelines")["results"] == []


def test_a_run_keeps_the_version_that_it_began_with(database):
    queued = submit(define(compute("a", "old"), result="a"), {})
    publish(define(compute("a", "new"), result="a"))
    work_off()
    assert reread({"id": queued.id})["result"] == "old"


def test_simultaneous_publishers_get_consecutive_versions(database):
    def publish_one(value):
        try:
            return publish(define(compute("a", value))).version.number
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(publish_one, range(6))) == [1, 2, 3, 4, 5, 6]


def test_yaml_is_version_1_2_with_exact_numbers():
    loaded = text.load(
        b"\xef\xbb\xbfa: [no, on, 19.90, '007', 2026-01-02, 12:30, ~]\r\n200: &x {b: 1}\r\nc: {<<: *x}\r\n"
    )
    assert encode(loaded) == b'{"a":["no","on",19.90,"007","2026-01-02","12:30",null],"200":{"b":1},"c":{"b":1}}'


@given(json_values)
def test_an_export_imports_unchanged(value):
    assert encode(text.load(text.dump_yaml({"value": value}).encode())) == encode({"value": value})


@pytest.mark.parametrize("value", ["1e3", "null", "true", "007", "1_0", "<<", "=", " a", "a: b", "0o7", ".inf", "a\n"])
def test_text_that_looks_like_something_else_is_exported_as_text(value):
    assert text.load(text.dump_yaml({"value": {value: value}}).encode()) == {"value": {value: value}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a: 1\nb: {{ x.payload }}\n", "line 2.*in quotes"),
        (b"a: 1\na: 2\n", "line 2.*repeated"),
        (b"a: [1\nb: 2\n", "line 2"),
        (b"a: .nan\n", "not a JSON value"),
        (b"a: !!python/name:os.getcwd ''\n", "not a JSON value"),
        (b'a: "\\0"\n', "NUL"),
        (b"a: &a [*a]\n", "deep"),
        (b'{"a": 1,\n "b": }', "JSON is malformed at line 2"),
        (b"\n".join([b"a0: &a0 x"] + [b"a%d: &a%d [*a%d, *a%d]" % (n + 1, n + 1, n, n) for n in range(40)]), "aliases"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_text_is_refused_with_its_place(content, words):
    with pytest.raises(Refusal, match=words):
        text.load(content)


@pytest.mark.parametrize(
    ("yaml", "value"),
    [
        ("v: [2024_01, 1_000.5]", ["2024_01", "1_000.5"]),
        ("%YAML 1.1\n---\nv: [yes, off, true]", ["yes", "off", True]),
        ("a: &a {x: 1}\nb: &b {x: 2, y: 2, z: 2}\nv: {<<: [*a, *b], z: 3}", {"x": 1, "y": 2, "z": 3}),
    ],
)
def test_what_older_yaml_reads_otherwise(yaml, value):
    assert text.load(yaml.encode())["v"] == value
