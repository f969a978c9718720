import pytest

from tests.support.pipelines import (
    compute,
    define,
    fill,
    link,
    loop,
    node,
    read,
    require,
    run,
    statuses,
    stored,
    values,
    work_off,
    write,
)

EXTRACT = node("extract", "extract")
HEADER = write("header", 0, "header", inside=None)
LINES = [loop("{{ extract.payload }}"), require("{{ loop.payload.item > 0 }}"), write()]


@pytest.fixture
def retry(api):
    return lambda failed, **corrections: api.post(f"runs/{failed['id']}/retry?wait=true", {"corrections": corrections})


def test_a_retry_goes_on_from_the_failed_step_with_the_stores_as_they_are_now(api):
    known = [read("supplier", inside=None, name="known"), require("{{ known.payload.found }}", inside=None)]
    failed = run(define(HEADER, loop(), *[each | {"parent": "loop"} for each in known], write()), [1])
    fill(("supplier", True))
    assert api.post(f"runs/{failed['id']}/retry").json["status"] == "queued"
    work_off()
    assert stored() == [("header", 0), ("supplier", True), ("k", 1)]
    assert api.get(f"runs/{failed['id']}")["committed"] == 2


def test_findings_are_replaced_and_the_earlier_attempt_stays_on_record(api, retry):
    failed = run(define(EXTRACT, *LINES), [1, -2])
    assert (retry(failed, extract=[1, 2]).json["findings"], values()) == ([], [1, 2])
    [event] = api.get(f"runs/{failed['id']}/history")["results"]
    assert (event["kind"], event["error"], event["user"][:6]) == ("retried", failed["error"], "admin-")
    assert [(each["node"], each["payload"], each["findings"]) for each in event["steps"]] == [
        ("extract", [1, -2], []),
        ("loop", None, failed["findings"]),
    ]


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_correction_outlasts_later_retries(retry, commit):
    failed = run(define(HEADER, EXTRACT, *LINES, commit=commit), [-1])
    assert retry(failed, extract=[1, -2]).json["error"]["itemIndex"] == 1
    assert retry(failed).json["error"]["itemIndex"] == 1
    assert retry(failed, extract=[1, 2]).status == 200
    assert values() == [0, 1, 2]


def test_correcting_the_upload_reaches_extract_and_outdates_its_correction(retry):
    failed = run(define(EXTRACT, *LINES), [-1])
    retry(failed, extract=[-2])
    assert (retry(failed, upload=[3]).status, values()) == (200, [3])


def test_a_correction_that_would_repeat_a_write_is_refused_unless_that_was_only_held(retry):
    nodes = [EXTRACT, HEADER, *LINES]
    assert retry(run(define(*nodes), [-1]), extract=[1]).refusal == (409, "already_acted")
    assert retry(run(define(*nodes, commit="run"), [-1]), extract=[1]).json["committed"] == 2


def test_a_correction_reaches_other_branches_through_variables(retry):
    nodes = [
        EXTRACT,
        node("keep", "variable", set={"n": "{{ extract.payload }}"}),
        compute("double", "{{ vars.n * 2 }}"),
    ]
    edges = [link("upload", "extract"), link("extract", "keep"), link("upload", "double"), link("double", "require")]
    failed = run(define(*nodes, require("{{ double.payload > 0 }}", inside=None), edges=edges, result="double"), -1)
    assert retry(failed, extract=4).json["result"] == 8


@pytest.mark.parametrize("condition", ["{{ vars.n > 9 }}", "{{ run.findings == [] }}"])
def test_a_correction_cannot_turn_another_branch_away_from_its_committed_write(retry, condition):
    sides = [write("k", name, name, inside=None) for name in ("small", "large")]
    keep = node("keep", "variable", set={"n": "{{ extract.payload }}"})
    nodes = [EXTRACT, keep, require("{{ vars.n > 9 }}", "warn", None, severity="warning"), compute("route", 0), *sides]
    edges = [link("upload", "extract"), link("extract", "keep"), link("keep", "warn"), link("warn", "require")]
    edges += [
        link("upload", "route"),
        link("route", "large", {"if": condition}),
        link("route", "small", when="otherwise"),
    ]
    failed = run(define(*nodes, require("{{ vars.n > 0 }}", inside=None), edges=edges), -1)
    assert (retry(failed, extract=10).status, values()) == (409, ["small"])


def test_a_failure_branch_does_not_write_again(retry):
    edges = [
        link("upload", "extract"),
        link("extract", "loop"),
        link("require", "write"),
        link("loop", "header", when="always"),
    ]
    failed = run(define(EXTRACT, *LINES, HEADER, edges=edges), [-1])
    assert retry(failed).status == 422
    again = retry(failed, extract=[1]).json
    assert (statuses(again)["header"], again["committed"], stored()) == ("completed", 2, [("header", 0), ("k", 1)])


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_correction_that_comes_too_late_for_an_always_edge_is_warned_of(retry, commit):
    edges = [link("upload", "extract"), link("extract", "require"), link("require", "write", when="always")]
    nodes = require("{{ extract.payload > 0 }}", inside=None), write(value="{{ extract.payload }}", inside=None)
    failed = run(define(EXTRACT, *nodes, edges=edges, commit=commit), -1)
    assert [finding["node"] for finding in retry(failed).json["findings"]] == ["require"]
    assert retry(failed, extract=-2).status == 422
    [warning] = retry(failed, extract=5).json["findings"]
    assert (warning["node"], warning["severity"], values()) == ("write", "warning", [-1])


@pytest.mark.parametrize(("value", "warned"), [("loop.success", ["outcome"]), ("vars.ok", ["outcome"]), ("false", [])])
def test_a_plain_retry_warns_where_an_always_edge_has_stored_the_failed_steps_outcome(retry, value, warned):
    gate = [loop([0]), read(store="allowed"), require("{{ read.payload.found }}")]
    keep = node("keep", "variable", set={"ok": "{{ loop.success }}"})
    after = keep, write("k", f"{{{{ {value} }}}}", "outcome", None)
    edges = [link("upload", "loop"), link("read", "require"), link("keep", "outcome")]
    failed = run(define(*gate, *after, edges=[*edges, link("loop", "keep", when="always")], stores=["main", "allowed"]))
    fill(("k", True), store="allowed")
    assert ([each["node"] for each in retry(failed).json["findings"]], values()) == (warned, [False])


@pytest.mark.parametrize(("when", "status"), [("always", 409), ("failure", 422)])
def test_a_loop_that_has_written_after_a_failure_writes_no_line_twice(retry, when, status):
    edges = [link("upload", "extract"), link("extract", "require"), link("require", "loop", when=when)]
    failed = run(
        define(EXTRACT, require(False, inside=None), loop("{{ extract.payload }}"), write(), edges=edges), [1, -2]
    )
    assert (retry(failed).status, retry(failed, extract=[1, -3]).status, values()) == (422, status, [1, -2])


def test_a_correction_reaches_a_review_that_reads_the_findings(retry):
    nodes = [
        require("{{ extract.payload < 100 }}", "warn", None, severity="warning"),
        node("ask", "review", {"value": 1, "if": "{{ run.findings | length > 0 }}", "editable": False}),
        require("{{ extract.payload > 0 }}", inside=None),
        HEADER,
    ]
    edges = [link("upload", "extract"), link("extract", "warn"), link("upload", "ask"), link("require", "header")]
    edges += [link("warn", "require"), link("ask", "require")]
    failed = run(define(EXTRACT, *nodes, edges=edges), -1)
    assert (retry(failed, extract=5000).json["status"], values()) == ("waiting", [])


def test_a_corrected_payload_must_still_meet_the_schema(retry):
    failed = run(define(node("extract", "extract", schema={"type": "array"}), *LINES), {})
    assert retry(failed, extract="still none").json["error"]["node"] == "extract"
    assert retry(failed, extract=[1]).status == 200


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("nobody", (400, "invalid_correction")),
        ("after", (400, "invalid_correction")),
        ("loop", (409, "not_correctable")),
        ("require", (409, "not_correctable")),
    ],
)
def test_only_an_earlier_source_of_data_can_be_corrected(api, retry, name, refusal):
    failed = run(define(EXTRACT, *LINES, compute("after", 1), correctable=["after"]), [-1])
    assert retry(failed, **{name: 1}).refusal == refusal
    assert api.get(f"runs/{failed['id']}") == failed


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_look_up_can_be_corrected_but_no_read_or_write_of_a_store_that_the_pipeline_fills(retry, commit):
    fill(("header", 1))
    nodes = [HEADER | {"config": HEADER["config"] | {"ifExists": "skip"}}, read("header", "spent", None)]
    nodes += [read("rate", inside=None, store="rates")]
    lines = [loop(), write(value="{{ loop.payload.item * read.payload.value }}")]
    failed = run(define(*nodes, *lines, commit=commit, stores=["main", "rates"], correctable=["read"]), [1, 2])
    assert retry(failed, spent={"found": True, "value": 0}).refusal == (409, "not_correctable")
    assert retry(failed, header={"key": "header", "value": 5}).refusal == (409, "not_correctable")
    assert (retry(failed, read={"found": True, "value": 3}).status, values()) == (200, [1, 3, 6])


def test_a_corrected_variable_reaches_its_readers_in_other_branches_too(retry):
    nodes = [node("start", "variable", set={"rate": -1}), compute("beside", "{{ vars.rate * 2 }}")]
    nodes += [require("{{ beside.payload > 0 }}", inside=None), write(value="{{ beside.payload }}", inside=None)]
    edges = [link("upload", "start"), link("upload", "beside"), link("beside", "require"), link("require", "write")]
    failed = run(define(*nodes, edges=edges, correctable=["start"]))
    for wrong in (3, {}, {"rate": 3, "other": 1}):
        assert retry(failed, start=wrong).json["error"]["message"] == "The correction must be an object of rate."
    assert (retry(failed, start={"rate": 3}).status, values()) == (200, [6])


def test_only_a_failed_run_that_is_not_reverted_can_be_retried(api, retry):
    assert retry(run(define(EXTRACT, *LINES), [1])).refusal == (409, "wrong_state")
    failed = run(define(HEADER, EXTRACT, *LINES), [-1])
    api.post(f"runs/{failed['id']}/revert")
    assert retry(failed, extract=[1]).refusal == (409, "wrong_state")


def test_a_retried_dry_run_stays_dry(retry):
    again = retry(run(define(HEADER, EXTRACT, *LINES), [-1], dry_run=True), extract=[1]).json
    assert ([each["value"] for each in again["writes"]], stored()) == ([0, 1], [])


def test_a_replayed_write_is_replayed_by_a_second_retry_too_although_its_read_has_changed(retry):
    level, ready = read("level", "level", None, operation="sum"), read("ready", "ready", None)
    first, second = (
        require("{{ level.payload.value > 0 }}", "first", None),
        require("{{ ready.payload.found }}", "second", None),
    )
    edges = [link("upload", "level"), link("level", "first"), link("first", "log", when="always")]
    edges += [link("log", "ready"), link("ready", "second")]
    log = write("k", "{{ level.payload.value }}", "log", None, store="log")
    done = run(define(level, first, log, ready, second, edges=edges, stores=["main", "log"], commit="run"))
    for entries, status in (([("level", 1)], "failed"), ([("level", 2), ("ready", 1)], "completed")):
        fill(*entries)
        done = retry(done).json
        assert (done["status"], values("log")) == (status, [0])
