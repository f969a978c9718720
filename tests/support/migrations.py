from django.db import connection, migrations
from django.db.migrations.loader import MigrationLoader


def migrate_data(app, name):
    """Runs a migration's SQL again, on rows that a test has shaped as an earlier release left them."""
    with connection.schema_editor() as editor:
        for operation in MigrationLoader(connection).get_migration(app, name).operations:
            if isinstance(operation, migrations.RunSQL):
                operation.database_forwards(app, editor, None, None)
