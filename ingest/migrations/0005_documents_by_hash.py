from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0004_move_keys_and_tallies_out")]

    operations = [migrations.AddIndex("document", models.Index(fields=["sha256"], name="document_by_hash"))]
