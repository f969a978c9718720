from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from common.commands import migrate_if_needed


class Command(createsuperuser.Command):
    """Django's command, which here also works before anything else has made the tables."""

    def execute(self, *args: Any, **options: Any) -> Any:
        migrate_if_needed()
        return super().execute(*args, **options)
