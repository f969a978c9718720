"""`lineloop createsuperuser`: create a login for the admin."""

from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from common.commands import migrate_if_needed


class Command(createsuperuser.Command):
    """Django's command, extended to migrate first, so that it works on a new installation."""

    def execute(self, *args: Any, **options: Any) -> Any:
        migrate_if_needed()
        return super().execute(*args, **options)
