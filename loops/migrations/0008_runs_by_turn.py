from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loops", "0007_draft_authors")]

    operations = [
        migrations.AddIndex(
            "run",
            models.Index(fields=["pipeline", "created_at"], condition=models.Q(status="queued"), name="run_by_turn"),
        ),
    ]
