"""What the run page shows of the selected step: its output, or for a container the item pager."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.http import QueryDict
from django.utils.safestring import SafeString, mark_safe

from loops.admin.sheets.display import PAGE_LINES, Page, page_of, shown_cell
from loops.admin.sheets.layout import Layout, find, label
from loops.admin.sheets.marks import field_path, marks_in
from loops.admin.sheets.sheet import Marks, Sheet
from loops.definitions.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.engine.outcome import Finding
from loops.expressions.typed import usual_kind
from loops.models import Run
from loops.runs.passes import Passes
from loops.runs.reading import describe_step
from stores.admin.pages import number_in
from stores.questions import MISSING

_TABLE_LINES = 500
_LINES_OF_A_PASS = 30


class ItemRow(NamedTuple):
    line: int
    status: str
    cells: SafeString
    findings: list[Finding]


def panel_of(run: Run, described: dict[str, Any], asked: QueryDict) -> dict[str, Any]:
    nodes = plan_of(run.version_id).nodes
    selected = nodes.get(asked.get("node", "")) or nodes[_most_telling(run, described)]
    node = selected.top
    summary = next(step for step in described["steps"] if step["node"] == node.name)
    panel = {"node": node.name, "selected": selected.name, "step": summary}
    if node.action.is_container and (passes := Passes(run, node)).count:
        panel |= {"count": passes.count, "failures": len(passes.failures)}
        if asked.get("view") == "all":
            return panel | {"table": _table(passes, number_in(asked.get("page")), "noted" in asked)}
        return panel | {"pager": _pager(passes, number_in(asked.get("line")))}
    step = describe_step(run, node.name) or {}
    findings = described["findings"] if node.type in ("extract", "review") else []
    marks = marks_in(step["payload"], run, findings) if findings else {}
    return panel | {"output": step | {"page": _page(step["payload"], marks, number_in(asked.get("page")))}}


def _most_telling(run: Run, described: dict[str, Any]) -> str:
    nodes = plan_of(run.version_id).nodes
    if run.error and run.error["node"]:
        return run.error["node"]
    ran = [step for step in described["steps"] if step["status"] not in ("pending", "skipped")]
    telling = [step for step in ran if step["status"] == "waiting" or nodes[step["node"]].action.is_container]
    return (telling or ran or described["steps"][:1])[-1]["node"]


def _page(value: Any, marks: Marks | None = None, number: int | None = None, size: int = PAGE_LINES) -> Page | None:
    return None if value is None else page_of(Sheet(value, marks), number, size=size)


def _pager(passes: Passes, line: int | None) -> dict[str, Any]:
    count = passes.count or 1
    index = min(max(line, 1), count) - 1 if line is not None else next(iter(passes.failures), 0)
    found, item = passes.get(index), passes.item(index)
    findings = [each for each in passes.findings if each["itemPath"][0] == index]
    marks: dict[Any, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding["field"] and len(finding["itemPath"]) == 1:
            marks[field_path(item, finding["field"])].append(finding)
    failure = passes.next_failure(index)
    return {
        "line": index + 1,
        "status": found["status"] if found else _absence(passes, index),
        "item": None if item is MISSING else _page(item, marks, 1, size=_LINES_OF_A_PASS),
        "value": None if item is MISSING else item,
        "steps": [_body_step(step, findings, passes.node) for step in found["steps"]] if found else [],
        "next_failure": None if failure is None else failure + 1,
    }


def _body_step(step: dict[str, Any], findings: list[Finding], container: GraphNode) -> dict[str, Any]:
    node = next(each for each in container.body.nodes if each.name == step["node"])
    names = {each.name for each in node.with_body()}
    own = [finding for finding in findings if finding["node"] in names]
    # A validation's payload only repeats its findings.
    page = None if node.type == "validation" else _page(step["payload"], number=1, size=_LINES_OF_A_PASS)
    shows_error = any(finding["severity"] == "error" for finding in own[:_LINES_OF_A_PASS])
    return step | {"findings": own[:_LINES_OF_A_PASS], "page": page, "shows_error": shows_error}


def _absence(passes: Passes, index: int) -> str:
    return "not kept" if passes.item(index) is MISSING else "not run"


def _table(passes: Passes, number: int | None, only_noted: bool) -> dict[str, Any]:
    findings: dict[int, list[Finding]] = defaultdict(list)
    for finding in passes.findings:
        findings[finding["itemPath"][0]].append(finding)
    indexes = sorted({*findings, *passes.failures}) if only_noted else range(passes.count or 0)
    pages = max(-(-len(indexes) // _TABLE_LINES), 1)
    number = min(number or 1, pages)
    items = {index: passes.item(index) for index in indexes[(number - 1) * _TABLE_LINES : number * _TABLE_LINES]}
    tables = Layout([item for item in items.values() if item is not MISSING]).tables
    columns = tables[0].columns if tables else {}
    rows = []
    for index, item in items.items():
        # Errors sort first, and so come last here and win.
        own = sorted(findings[index], key=lambda each: each["severity"], reverse=True)
        marks = {field_path(item, each["field"]): each["severity"] for each in own if len(each["itemPath"]) == 1}
        cells = "".join(shown_cell(find(item, column), marks.get(column, "")) for column in columns)
        status = found["status"] if (found := passes.get(index)) else _absence(passes, index)
        rows.append(ItemRow(index + 1, status, mark_safe(cells), own[::-1][:5]))
    heads = [(label(column), usual_kind(types)) for column, types in columns.items()]
    return {"columns": heads, "rows": rows, "number": number, "pages": pages, "noted": only_noted}
