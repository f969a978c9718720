"""`lineloop apikey`: create an API key."""

from datetime import timedelta
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from common.commands import DatabaseCommand
from common.exceptions import Refusal
from lineloop.accounts.keys import issue
from lineloop.accounts.roles import ROLES, user_in_role
from lineloop.models import ApiKey
from loops.models import Pipeline
from stores.models import MAX_DAYS


class Command(DatabaseCommand):
    help = "Creates an API key and prints it, once, as the last line. Keys are revoked in the admin."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the key's user, who is created if necessary")
        parser.add_argument("--role", required=True, choices=list(ROLES))
        parser.add_argument(
            "--pipeline", action="append", metavar="SLUG", help="limit the key to this pipeline; repeatable"
        )
        parser.add_argument("--days", type=int, metavar="N", help="expire after this many days")

    def handle(self, *args: Any, **options: Any) -> None:
        days, slugs = options["days"], options["pipeline"] or []
        if days is not None and not 1 <= days <= MAX_DAYS:
            raise Refusal("invalid_request", f"--days must be from 1 to {MAX_DAYS}.")
        for slug in set(slugs).difference(Pipeline.objects.exclude(current=None).values_list("slug", flat=True)):
            self.stderr.write(f"Warning: there is no pipeline {slug} yet.", self.style.WARNING)
        user = user_in_role(options["name"], options["role"])
        key = ApiKey(user=user, pipelines=slugs, expires_at=days and timezone.now() + timedelta(days=days))
        secret = issue(key)
        self.stderr.write(f"A key for {user.username} ({options['role']}). It is not shown again:", lambda line: line)
        self.stdout.write(secret)
