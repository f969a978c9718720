"""The project's own app. It loads node types from other packages, sets up connections, and creates the roles."""

from importlib.metadata import entry_points

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from common.queries import set_isolation_level


class LineloopConfig(AppConfig):
    name = "lineloop"
    # The heading of its only admin section, the API keys.
    verbose_name = "API access"

    def ready(self) -> None:
        from lineloop import retention  # noqa: F401 (importing it registers its job)
        from lineloop.accounts import admin, users  # noqa: F401
        from lineloop.accounts.roles import create_roles

        connection_created.connect(set_isolation_level)
        for plugin in entry_points(group="lineloop.nodes"):
            plugin.load()
        post_migrate.connect(create_roles, sender=self)
