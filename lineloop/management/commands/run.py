"""`lineloop run`: run files through a pipeline, without a server."""

import logging
import sys
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from django.db import close_old_connections, connection
from rich.console import Console

from common.commands import DatabaseCommand
from common.exceptions import Refusal, format_fault
from common.files import read_file
from common.slugs import is_slug
from common.values.codec import encode
from ingest.uploads import accept, document_at
from lineloop.terminal.output import print_pause, print_refusal, print_run, print_unfinished_work
from lineloop.terminal.progress import progress_bars, show_passes
from lineloop.terminal.worker import UninterruptibleWorker, wait_for_result
from loops.definitions import text
from loops.definitions.publishing import current_version, publish
from loops.engine.memory import tune_garbage_collector
from loops.models import Pipeline, Run
from loops.runs import wording
from loops.runs.inline_worker import cancel_all, run_inline_with_jobs
from loops.runs.reading import describe_run

_REFUSED = "refused"


class Command(DatabaseCommand):
    help = "Runs files through a pipeline. Exits with 0 if all runs completed, 1 if not, and 2 on a usage error."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("pipeline", metavar="PIPELINE", help="a slug, or a definition file, which is published")
        parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help="a document, or a folder of them")
        parser.add_argument("--dry-run", action="store_true", help="list the writes, and store nothing")
        parser.add_argument("--json", action="store_true", help="print each run as a line of JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        files = [file for path in options["files"] for file in _files_at(path)]
        pipeline, outcomes = self._find_or_publish(options["pipeline"], options["dry_run"]), Counter[str]()
        tune_garbage_collector()
        self.console = Console(file=options.get("stdout") or sys.stdout, markup=False, highlight=False, emoji=False)
        self.notices = Console(file=options.get("stderr") or sys.stderr, markup=False, highlight=False, emoji=False)
        # If the results go to the terminal too, their console draws the bars, so that the bars stay below them.
        screen = Console(stderr=True) if options["json"] or not self.console.is_terminal else self.console
        is_hidden = not screen.is_terminal or (options["json"] and self.console.is_terminal)
        with progress_bars(screen, is_hidden) as self.progress, UninterruptibleWorker() as self.worker:
            for file in self.progress.track(files, description="Documents") if len(files) > 1 else files:
                status = self._run_and_print(pipeline, file, options["dry_run"], options["json"], brief=len(files) > 1)
                outcomes[status] += 1
        if len(files) > 1 and not options["json"]:
            self.console.print(", ".join(f"{count} {status}" for status, count in outcomes.items()), style="bold")
        if outcomes.keys() != {Run.Status.COMPLETED}:
            raise SystemExit(1)

    def _find_or_publish(self, name: str, dry_run: bool) -> Pipeline:
        """Return the pipeline with this slug, or publish the definition in this file."""
        if is_slug(name) and not Path(name).is_file():
            return current_version(name).pipeline
        version = publish(text.load(read_file(Path(name))), for_dry_run=dry_run).version
        for warning in version.warnings:
            self.stderr.write(f"Warning: {format_fault(warning)}", self.style.WARNING)
        # These files go through this definition, even if somebody publishes another meanwhile.
        version.pipeline.current = version
        return version.pipeline

    def _run_and_print(self, pipeline: Pipeline, file: Path, dry_run: bool, as_json: bool, brief: bool) -> str:
        """Run one file, print the result, and return its status."""
        try:
            run = self._run_inline(pipeline, file, dry_run)
        except Refusal as refusal:
            if as_json:
                self._print_json({"status": _REFUSED, "errors": refusal.faults}, file)
            else:
                print_refusal(self.console, file, refusal)
            return _REFUSED
        described = describe_run(run)
        if as_json:
            self._print_json(described, file)
        else:
            print_run(self.console, file, run, described, brief)
        print_unfinished_work(self.notices, file, run)
        return described["status"]

    def _run_inline(self, pipeline: Pipeline, file: Path, dry_run: bool) -> Run:
        """Run one file in the worker thread, while this thread shows progress and handles Ctrl-C."""
        accepting = self.worker.submit(partial(accept, pipeline, document_at(file), dry_run=dry_run, inline=True))
        try:
            run = wait_for_result(accepting).run
            on_pause = cache(partial(print_pause, self.notices, file))
            with show_passes(run, self.progress):
                run = wait_for_result(self.worker.submit(partial(run_inline_with_jobs, run, on_pause)))
        except KeyboardInterrupt:
            if not accepting.exception():
                self._cancel(accepting.result().run, file)
            raise
        # The database may have restarted while this thread waited.
        close_old_connections()
        return run

    def _cancel(self, run: Run, file: Path) -> None:
        """Cancel an interrupted run. Otherwise a server would resume it, and store what its user meant to stop."""
        # Cancelling cuts the worker thread's connection, which that thread would log as an error.
        logging.disable()
        connection.close()
        run = cancel_all(run)
        self.stderr.write(f"Interrupted at {file}. {wording.sentence(run, describe_run(run))}")

    def _print_json(self, described: dict[str, Any], file: Path) -> None:
        self.stdout.write(encode(described | {"file": str(file).encode(errors="replace").decode()}).decode())
        self.stdout.flush()


def _files_at(path: Path) -> list[Path]:
    """List the files at a path: the file itself, or the visible files under a folder.

    Every path is listed before any file runs, so that a mistyped name does not leave the job half done.
    """
    if not path.exists():
        raise Refusal("not_found", f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.rglob("*")) if file.is_file() and not _is_hidden(file.relative_to(path))]
    if not files:
        raise Refusal("not_found", f"The folder {path} has no files.")
    return files


def _is_hidden(path: Path) -> bool:
    """Tell whether a file is hidden, like .DS_Store or the lock file that Office keeps beside an open workbook."""
    return any(part.startswith((".", "~$")) for part in path.parts)
