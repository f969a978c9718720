"""The `pipeline` command."""

from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from common.commands import DatabaseCommand
from common.exceptions import Fault, Refusal, format_fault
from common.files import read_file
from common.values.codec import pretty
from loops.definitions import text
from loops.definitions.publishing import check, current_version, publish
from loops.definitions.starters import starter, starters


class Command(DatabaseCommand):
    help = "Checks, imports and exports pipelines as JSON or YAML files, and prints starters."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("check", help="report a definition's faults and warnings").add_argument("file", type=Path)
        actions.add_parser("import", help="publish a definition").add_argument("file", type=Path)
        export = actions.add_parser("export", help="print a pipeline's definition, as YAML")
        export.add_argument("slug")
        export.add_argument("--json", action="store_true", help="print JSON instead")
        actions.add_parser("starter", help="list the starter pipelines, or print one").add_argument("name", nargs="?")

    def handle(self, *args: Any, **options: Any) -> None:
        getattr(self, f"_{options['action']}")(**options)

    def _check(self, file: Path, **options: Any) -> None:
        report = check(text.load(read_file(file)))
        self._warn(report.warnings)
        if report.faults:
            raise Refusal.of(report.faults)
        self.stdout.write(f"{file} can be published.")

    def _import(self, file: Path, **options: Any) -> None:
        version, is_new = publish(text.load(read_file(file)))
        self._warn(version.warnings)
        self.stdout.write(f"{version.pipeline} is {'now' if is_new else 'unchanged,'} at {version}.")

    def _export(self, slug: str, json: bool, **options: Any) -> None:
        definition = current_version(slug).definition()
        self.stdout.write(pretty(definition) if json else text.dump_yaml(definition))

    def _starter(self, name: str | None, **options: Any) -> None:
        if name:
            self.stdout.write(starter(name).text)
            return
        width = max(len(each.name) for each in starters())
        for each in starters():
            self.stdout.write(f"{each.name:{width}}  {each.description}")

    def _warn(self, warnings: list[Fault]) -> None:
        for warning in warnings:
            self.stderr.write(f"Warning: {format_fault(warning)}", self.style.WARNING)
