from itertools import combinations

import pytest
from django.template.loader import render_to_string
from hypothesis import given
from hypothesis import strategies as st

from loops.definitions.publishing import publish
from loops.drawing import Mark, draw, draw_version
from tests.support.pipelines import compute, define, link, loop, node, require, write


@st.composite
def definitions(draw_one, cycles=False):
    nodes = []
    for index in range(draw_one(st.integers(1, 14))):
        inside = draw_one(st.sampled_from([None, *(each["name"] for each in nodes if each["type"] == "loop")]))
        is_loop = draw_one(st.integers(0, 4)) == 0
        nodes.append(loop(name=f"n{index}", inside=inside) if is_loop else compute(f"n{index}", 1, inside))
    ends = st.integers(0, len(nodes) - 1)
    pairs = draw_one(st.lists(st.tuples(ends, ends, st.sampled_from([{}, {"if": "{{ a > 1 }}"}])), max_size=25))
    return {"nodes": nodes, "edges": [link(f"n{a}", f"n{b}", when) for a, b, when in pairs if cycles or a < b]}


def overlap(a, b):
    return a.x < b.x + b.width and b.x < a.x + a.width and a.y < b.y + b.height and b.y < a.y + a.height


@given(definitions(cycles=True))
def test_every_node_is_drawn_inside_its_container_and_clear_of_its_siblings(definition):
    drawing = draw(definition)
    cells = {box.name: box.cell for box in drawing.boxes}
    assert len(cells) == len(definition["nodes"])
    for a, b in combinations(drawing.boxes, 2):
        assert a.parent != b.parent or not overlap(a.cell, b.cell)
    for box in drawing.boxes:
        outer = cells.get(box.parent)
        left, top, width, height = (
            (outer.x, outer.y, outer.width, outer.height) if outer else (0, 0, drawing.width, drawing.height)
        )
        assert left <= box.cell.x <= left + width - box.cell.width
        assert top <= box.cell.y <= top + height - box.cell.height


@given(definitions())
def test_arrows_run_downwards_and_their_labels_cover_no_node(definition):
    drawing = draw(definition)
    for arrow in drawing.arrows:
        assert arrow.route.source.y + arrow.route.source.height < arrow.route.target.y
        assert not any(overlap(arrow.route.label, box.cell) for box in drawing.boxes if not box.is_container)


def test_a_chain_is_a_straight_line():
    drawing = draw(define(compute("a", 1), loop(), write(), compute("b", 1)))
    assert len({box.cell.centre for box in drawing.boxes}) == 1


def test_a_version_is_drawn_with_its_marks_and_its_conditions_as_text(database):
    definition = define(compute("a", 1), edges=[link("upload", "a", {"if": "{{ upload.payload == '<b>' }}"})])
    version = publish(definition).version
    drawing = draw_version(version.pk, {"a": Mark("failed", "12 ms", "/steps/a/")})
    page = render_to_string("admin/loops/graph.html", {"drawing": drawing})
    assert 'data-node="a" data-status="failed"' in page
    assert 'href="/steps/a/"' in page
    assert "12 ms" in page
    assert "if upload.payload == &#x27;&lt;b&gt;&#x27;" in page
    assert draw_version(version.pk).boxes[1].mark == Mark()


@pytest.mark.parametrize(
    ("drawn", "caption"),
    [
        (loop("{{ extract.payload.lineItems }}", "lines", onError="report"), "loop · lineItems"),
        (loop("{{ upload.payload }}", "lines"), "loop · upload"),
        (write(name="store", store="prices"), "set · prices"),
        (require(True), "validation · 1 rule"),
        (node("erp", "http", url="https://me:password@erp.example/{{ run.id }}"), "http · erp.example"),
        (node("merge", "merge"), "merge"),
    ],
)
def test_a_caption_shows_the_distinctive_settings_of_its_node(drawn, caption):
    assert draw({"nodes": [drawn | {"parent": None}]}).boxes[0].summary == caption


def test_a_long_condition_keeps_its_end():
    edge = link("upload", "a", {"if": "{{ classify.payload.label == 'large' }}"})
    assert draw(define(compute("a", 1), edges=[edge])).arrows[0].label == "if …label == 'large'"
