from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="spentkey",
            name="run_was_reverted",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
