from django.db import migrations, models

import common.values.fields


class Migration(migrations.Migration):
    dependencies = [("ingest", "0005_documents_by_hash")]

    operations = [
        migrations.CreateModel(
            name="PageReading",
            fields=[
                (
                    "document",
                    models.OneToOneField(
                        "ingest.document",
                        models.CASCADE,
                        primary_key=True,
                        related_name="page_reading",
                        serialize=False,
                    ),
                ),
                ("version", models.PositiveSmallIntegerField()),
                ("pages", common.values.fields.CompressedField()),
            ],
            options={"default_permissions": ()},
        )
    ]
