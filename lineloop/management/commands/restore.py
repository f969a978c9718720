"""`lineloop restore`: fill an empty database from a backup."""

from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from common.commands import DatabaseCommand
from lineloop.backups import restore


class Command(DatabaseCommand):
    help = "Fills an empty database from a file written by `lineloop backup`. It restores everything or nothing."
    migrates = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        restore(file)
        self.stdout.write(f"{file} is restored.")
