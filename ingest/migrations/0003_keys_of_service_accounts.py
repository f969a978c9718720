from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0002_spent_key_of_reverted_run")]

    operations = [
        migrations.AddField(
            model_name="apikey",
            name="needs_service_account",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
    ]
