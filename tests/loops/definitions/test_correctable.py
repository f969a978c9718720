import pytest

from tests.support.pipelines import compute, define, loop, node, read, require, write

NODES = [
    node("extract", "extract"),
    compute("code", "x"),
    read(name="vendor", inside=None, store="vendors"),
    read(name="spent", inside=None),
    require("{{ true }}", inside=None),
    loop(),
    compute("line", 1, inside="loop"),
    write(name="book", inside=None, value=1),
]


def listing(*names):
    return define(*NODES, stores=["main", "vendors"], correctable=list(names))


def test_the_list_is_part_of_the_version(api):
    names = ["upload", "extract", "code", "vendor"]
    assert api.publish(define(*NODES, stores=["main", "vendors"]))["version"] == 1
    assert api.publish(listing())["version"] == 1
    assert [api.publish(listing(*names))["version"] for _ in range(2)] == [2, 2]
    assert api.get("pipelines/test")["correctable"] == names


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("cod", "did you mean code?"),
        ("line", "inside loop"),
        ("loop", "not a source of data"),
        ("require", "not a source of data"),
        ("book", "not a source of data"),
        ("spent", "also writes to main"),
    ],
)
def test_a_node_that_can_never_be_corrected_is_refused(api, name, reason):
    answer = api.request("PUT", "pipelines/test", listing("code", name))
    [fault] = answer.json["errors"]
    assert answer.refusal == (400, "invalid_config")
    assert fault["detail"].startswith("correctable[1]: ") and reason in fault["detail"]
