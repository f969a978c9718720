"""What the run page shows of the selected step: its output, or for a container the item pager."""

from collections import defaultdict
from itertools import chain, repeat
from typing import Any, NamedTuple

from django.http import QueryDict
from django.utils.safestring import SafeString, mark_safe

from common.admin import number_in
from loops.admin.runs.links import link_to
from loops.admin.sheets.display import PAGE_LINES, Page, page_of, shown_cell
from loops.admin.sheets.layout import Layout, find, label
from loops.admin.sheets.marks import field_path, marks_in
from loops.admin.sheets.sheet import Marks, Sheet
from loops.contract.graph import GraphNode
from loops.contract.outcome import Finding
from loops.definitions.publishing import plan_of
from loops.expressions.typed import usual_kind
from loops.models import Run
from loops.runs.levels import Level, level_of
from loops.runs.reading import describe_step
from loops.runs.wording import counted, noun
from stores.questions import MISSING

_TABLE_LINES = 500
_LINES_OF_A_PASS = 30


class ItemRow(NamedTuple):
    line: int
    status: str
    cells: SafeString
    findings: list[dict[str, Any]]


def panel_of(run: Run, described: dict[str, Any], asked: QueryDict) -> dict[str, Any]:
    nodes = plan_of(run.version_id).nodes
    selected = nodes.get(asked.get("node", "")) or nodes[_most_telling(run, described)]
    node = selected.top
    summary = next(step for step in described["steps"] if step["node"] == node.name)
    panel = {"node": node.name, "selected": selected.name, "step": summary}
    if opened := _open_levels(run, selected, asked):
        level, index = opened[-1]
        bars = [_bar(*each, selected) for each in opened]
        if level.path and level.step:
            panel["step"] = {"type": level.node.type, "status": level.step.status}
        panel |= {"node": level.node.name, "bar": bars[-1], "outer_bars": bars[:-1]}
        if asked.get("view") == "all":
            return panel | {"table": _table(level, number_in(asked.get("page")), "noted" in asked)}
        return panel | {"pager": bars[-1] | _pager(level, index)}
    step = describe_step(run, node.name) or {}
    findings = described["findings"] if node.type in ("extract", "review") else []
    marks = marks_in(step["payload"], run, findings) if findings else {}
    return panel | {"output": step | {"page": _page(step["payload"], marks, number_in(asked.get("page")))}}


def _open_levels(run: Run, selected: GraphNode, asked: QueryDict) -> list[tuple[Level, int]]:
    """From the top level to the node, as far as passes were kept. Each opens where asked, else at its first failure."""
    numbers = [number_in(text) for text in (*filter(None, asked.get("within", "").split(".")), asked.get("line"))]
    containers = [node for node in selected.with_containers() if node.action.is_container][::-1]
    opened: list[tuple[Level, int]] = []
    for node, number in zip(containers, chain(numbers, repeat(None)), strict=False):
        level = level_of(run, node, tuple(index for _, index in opened))
        if not level.count:
            break
        index = next(iter(level.failures), 0) if number is None else min(max(number, 1), level.count) - 1
        opened.append((level, index))
    return opened


def _most_telling(run: Run, described: dict[str, Any]) -> str:
    nodes = plan_of(run.version_id).nodes
    if run.error and run.error["node"]:
        return run.error["node"]
    if described["progress"]:
        return described["progress"]["node"]
    ran = [step for step in described["steps"] if step["status"] not in ("pending", "skipped")]
    telling = [step for step in ran if step["status"] == "waiting" or nodes[step["node"]].action.is_container]
    return (telling or ran or described["steps"][:1])[-1]["node"]


def _page(value: Any, marks: Marks | None = None, number: int | None = None, size: int = PAGE_LINES) -> Page | None:
    return None if value is None else page_of(Sheet(value, marks), number, size=size)


def _bar(level: Level, index: int, selected: GraphNode) -> dict[str, Any]:
    failure, within = level.next_failure(index), ".".join(str(each + 1) for each in level.path)
    outer = within and f"&within={within}"
    return {
        "node": level.node.name,
        "within": within,
        "url": link_to(level.node.name) + outer,
        "turn": f"{link_to(selected.name)}{outer}&line=",
        "noun": noun(level.node),
        "line": index + 1,
        "count": level.count,
        "all": counted(level.count, level.node),
        "failed": counted(len(level.failures), level.node) if level.failures else "",
        "next_failure": None if failure is None else failure + 1,
    }


def _pager(level: Level, index: int) -> dict[str, Any]:
    found, item = level.get(index) or {}, level.items([index])[index]
    findings = [each for each in level.findings if level.index_of(each) == index]
    marks: dict[Any, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding["field"] and level.is_about_the_item(finding):
            marks[field_path(item, finding["field"])].append(finding)
    steps = [_body_step(step, findings, level, index) for step in found.get("steps", ())]
    return {
        "status": level.status(index),
        "attempts": found.get("attempts", 1),
        "item": None if item is MISSING else _page(item, marks, 1, size=_LINES_OF_A_PASS),
        "value": None if item is MISSING else item,
        "steps": steps,
        # Such as that of `collect` or `until`, or of a pass whose steps are not kept.
        "error": None if any(step["error"] for step in steps) else found.get("error"),
        "result": _page(found.get("result"), number=1, size=_LINES_OF_A_PASS),
        "collected": found.get("result"),
    }


def _body_step(step: dict[str, Any], findings: list[Finding], level: Level, index: int) -> dict[str, Any]:
    node = next(each for each in level.node.body.nodes if each.name == step["node"])
    names = {each.name for each in node.with_body()}
    own = [finding for finding in findings if finding["node"] in names][:_LINES_OF_A_PASS]
    shown: dict[str, Any] = {
        "findings": _placed(own, level),
        "shows_error": bool(step["error"])
        and any(each["severity"] == "error" or each["message"] == step["error"]["message"] for each in own),
    }
    if node.action.is_container:
        count = step["metadata"].get("itemCount")
        shown["inner"] = count and {"url": link_to(node.name, (*level.path, index)), "all": counted(count, node)}
    # A validation's payload only repeats its findings.
    elif node.type != "validation":
        shown["page"] = _page(step["payload"], number=1, size=_LINES_OF_A_PASS)
    return step | shown


def _placed(findings: list[Finding], level: Level) -> list[dict[str, Any]]:
    return [{**finding, "is_deeper": not level.is_about_the_item(finding)} for finding in findings]


def _table(level: Level, number: int | None, only_noted: bool) -> dict[str, Any]:
    findings: dict[int, list[Finding]] = defaultdict(list)
    for finding in level.findings:
        findings[level.index_of(finding)].append(finding)
    indexes = sorted({*findings, *level.failures}) if only_noted else range(level.count)
    pages = max(-(-len(indexes) // _TABLE_LINES), 1)
    number = min(number or 1, pages)
    items = level.items(list(indexes[(number - 1) * _TABLE_LINES : number * _TABLE_LINES]))
    tables = Layout([item for item in items.values() if item is not MISSING]).tables
    columns = tables[0].columns if tables else {}
    rows = []
    for index, item in items.items():
        own = sorted(findings[index], key=lambda each: each["severity"])
        # Errors sort first, and so come last here and win.
        about_item = filter(level.is_about_the_item, reversed(own))
        marks = {field_path(item, each["field"]): each["severity"] for each in about_item}
        cells = "".join(shown_cell(find(item, column), marks.get(column, "")) for column in columns)
        rows.append(ItemRow(index + 1, level.status(index), mark_safe(cells), _placed(own[:5], level)))
    heads = [(label(column), usual_kind(types)) for column, types in columns.items()]
    return {"columns": heads, "rows": rows, "number": number, "pages": pages, "noted": only_noted}
