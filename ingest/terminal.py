"""A run as `lineloop run` prints it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from loops.models import Run
from loops.runs.wording import line, sentence
from stores.refusals import Refusal
from stores.values.codec import encode, shorten

_STYLES = {"completed": "green", "failed": "red", "error": "red", "warning": "yellow", "skipped": "dim"}
_MAX_ROWS = 50


def _plain(text: object, style: str = "") -> Text:
    """A document's text must not steer the terminal."""
    return Text("".join(c if c.isprintable() else " " for c in str(text)), style)


def _status(status: str) -> Text:
    return _plain(status, _STYLES.get(status, ""))


def print_refusal(console: Console, file: Path, refusal: Refusal) -> None:
    console.print(_plain(f"{file}:", "bold"), _plain(f"Refused. {refusal}", "red"), soft_wrap=True)


def print_run(console: Console, file: Path, run: Run, described: dict[str, Any], brief: bool) -> None:
    """With `brief`, a completed run has no table of steps."""
    summary = _plain(sentence(run, described), _STYLES.get(described["status"], ""))
    console.print(_plain(f"{file}:", "bold"), summary, soft_wrap=True)
    if not (brief and run.status == Run.Status.COMPLETED):
        steps = [(s["node"], s["type"], _status(s["status"]), s["committed"] or "") for s in described["steps"]]
        _print_table(console, ("Step", "Type", "Status", "Stored"), steps)
    findings = [(_status(f["severity"]), line(f), f["node"], f["field"], f["message"]) for f in described["findings"]]
    _print_table(console, ("Finding", "Line", "Node", "Field", "Message"), findings)
    writes = [(w["store"], w["key"], shorten(encode(w["value"]).decode(), 200)) for w in described.get("writes", ())]
    _print_table(console, ("Would store in", "Key", "Value"), writes)
    if described["result"] is not None and not brief:
        console.print(_plain(f"Result: {shorten(encode(described['result']).decode(), 400)}"))


def _print_table(console: Console, headers: Iterable[str], rows: Sequence[Sequence[Any]]) -> None:
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows[:_MAX_ROWS]:
        table.add_row(*(cell if isinstance(cell, Text) else _plain("" if cell is None else cell) for cell in row))
    console.print(table)
    if len(rows) > _MAX_ROWS:
        console.print(f"  … and {len(rows) - _MAX_ROWS:,} more; --json prints them all.\n")
