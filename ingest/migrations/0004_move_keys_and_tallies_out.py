"""Hand the tables of ApiKey and Tally over to the app `lineloop`, whose first migration adopts them."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("ingest", "0003_keys_of_service_accounts")]

    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[
                migrations.AlterModelTable("apikey", "lineloop_apikey"),
                migrations.AlterModelTable("tally", "lineloop_tally"),
            ],
            state_operations=[migrations.DeleteModel("ApiKey"), migrations.DeleteModel("Tally")],
        ),
    ]
