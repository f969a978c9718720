from django.db import migrations, models

# An earlier revert left its run's deliveries in the outbox, where they must not go out now.
CANCEL_DELIVERIES_OF_REVERTED_RUNS = """
    UPDATE loops_delivery SET status = 'cancelled', next_attempt_at = NULL
    FROM loops_run WHERE loops_run.id = run_id AND reverted_at IS NOT NULL
    AND loops_delivery.status IN ('pending', 'failed')
"""


class Migration(migrations.Migration):
    dependencies = [("loops", "0001_initial")]

    operations = [
        migrations.AlterField(
            model_name="delivery",
            name="status",
            field=models.TextField(
                choices=[
                    ("pending", "Pending"),
                    ("delivered", "Delivered"),
                    ("failed", "Failed"),
                    ("cancelled", "Cancelled"),
                ],
                default="pending",
            ),
        ),
        migrations.RunSQL(CANCEL_DELIVERIES_OF_REVERTED_RUNS, migrations.RunSQL.noop),
    ]
