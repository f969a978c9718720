from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("loops", "0005_reached_recipients"), ("procrastinate", "0041_post_retry_failed_job")]

    operations = [
        migrations.RunSQL(
            "CREATE INDEX job_by_due_time ON procrastinate_jobs (queue_name, status, scheduled_at NULLS FIRST)",
            "DROP INDEX job_by_due_time",
        ),
    ]
