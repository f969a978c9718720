import pytest

from loops.editor.renaming import rename_in_text
from tests.support.pipelines import compute, define, link, loop, node, run


@pytest.mark.parametrize(
    "pattern",
    [
        "{{ @.payload }}",
        "first {{@.payload.first}} first",
        "{{ x.first ~ 'first' ~ @['payload'] ~ firstly }}",
        "{{ @.payload | first }} {{ 1 is first }} {{ 1 is not first }}",
        "{{ a | round(first=@.payload) }}",
        "{{ {'first': @.payload, @.payload: 19.90} }}",
        "{{ 1 if not @.success else (@.payload == @.payload) }}",
        "{# first #}\n{{\n  @.payload\n}}\n",
        "{{ @.payload + ",
        "{{ @.payload ? 'first }}",
        "{{ loop.payload.outputs[0].@.first }} {{ loop.payload.outputs[-1]['@']['first'] }}",
        "{{ loop.payload.outputs.0.@ }} {{ (loop.payload.outputs | first).@ }}",
        "{{ loop.payload.outputs[0].other.first }} {{ loop.payload.results[0].first }}",
        "{{ loop.payload.outputs | selectattr('@.ok', 'eq', 'first') | map(attribute='@') | map(attribute='first') }}",
        "{{ loop.payload.outputs | sum(attribute='@.total') + x.first }}",
        "{{ loop.payload.outputs | sort(reverse=true, attribute='@.total') | map(attribute='firstly') }}",
    ],
)
def test_only_what_names_the_node_is_rewritten(pattern):
    assert rename_in_text(pattern.replace("@", "first"), "first", "größe", "loop") == pattern.replace("@", "größe")


def test_a_pipeline_gives_the_same_result_after_every_node_is_renamed(edit):
    schema = {"title": "{{ a.payload }}"}
    definition = define(
        compute("a", [1, 2]),
        loop("{{ a.payload }}"),
        compute("line", {"a": ["{{ loop.payload.item * 2 }}"]}, "loop"),
        node("check", "validation", schema=schema, value="{{ a.payload }}"),
        compute("sum", {"a": "a {{ loop.payload.outputs | map(attribute='line.a') | list | tojson }}"}),
        edges=[
            link("upload", "a"),
            link("a", "loop", {"if": "{{ a.success }}"}),
            link("loop", "check"),
            link("check", "sum"),
        ],
        result="sum",
    )
    expected, editor = run(definition)["result"], edit(definition)
    for name in ("a", "line", "loop", "sum", "upload"):
        editor.do("rename", node=name, text=f"new_{name}")
    assert expected == run(editor.definition)["result"] == {"a": "a [[2],[4]]"}
    assert editor.config("check")["schema"] == schema
