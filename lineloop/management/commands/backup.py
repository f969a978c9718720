"""`lineloop backup`: write the database to a file."""

from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from common.commands import DatabaseCommand
from lineloop.backups import back_up


class Command(DatabaseCommand):
    help = "Writes the whole database to a new file. The service can keep running."
    # A backup before an upgrade must hold the tables as they were.
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        back_up(file)
        self.stdout.write(f"The backup is in {file}.")
