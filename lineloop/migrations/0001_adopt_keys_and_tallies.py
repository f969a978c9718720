"""Adopt ApiKey and Tally, whose tables the app `ingest` has created and renamed."""

from functools import partial

import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def move_content_types(apps, schema_editor, source, target):
    """Relabel the content types in place, because permissions and admin log entries refer to them by id."""
    content_types = apps.get_model("contenttypes", "ContentType").objects
    content_types.filter(app_label=source, model__in=["apikey", "tally"]).update(app_label=target)
    content_types.clear_cache()


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("ingest", "0004_move_keys_and_tallies_out"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="ApiKey",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                        ("prefix", models.CharField(editable=False, max_length=16, verbose_name="starts with")),
                        (
                            "pipelines",
                            django.contrib.postgres.fields.ArrayField(
                                base_field=models.TextField(),
                                blank=True,
                                default=list,
                                help_text="Slugs, separated by commas. With any, the key reaches only those pipelines and their runs.",
                                size=None,
                            ),
                        ),
                        ("created_at", models.DateTimeField(auto_now_add=True)),
                        (
                            "expires_at",
                            models.DateTimeField(
                                blank=True, help_text="Leave empty for a key that does not expire.", null=True
                            ),
                        ),
                        ("revoked_at", models.DateTimeField(editable=False, null=True)),
                        ("needs_service_account", models.BooleanField(db_default=False, default=False, editable=False)),
                        (
                            "user",
                            models.ForeignKey(
                                help_text="The key has this user's permissions.",
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="api_keys",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
                    ],
                    options={
                        "verbose_name": "API key",
                        "default_permissions": ("add", "change", "view"),
                    },
                ),
                migrations.CreateModel(
                    name="Tally",
                    fields=[
                        (
                            "pk",
                            models.CompositePrimaryKey(
                                "pipeline_id",
                                "outcome",
                                "bucket",
                                blank=True,
                                editable=False,
                                primary_key=True,
                                serialize=False,
                            ),
                        ),
                        ("outcome", models.TextField()),
                        ("bucket", models.SmallIntegerField()),
                        ("count", models.BigIntegerField()),
                        ("duration", models.DurationField()),
                        (
                            "pipeline",
                            models.ForeignKey(
                                db_index=False,
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="+",
                                to="loops.pipeline",
                            ),
                        ),
                    ],
                    options={
                        "default_permissions": (),
                    },
                ),
            ]
        ),
        migrations.RunPython(
            partial(move_content_types, source="ingest", target="lineloop"),
            partial(move_content_types, source="lineloop", target="ingest"),
        ),
    ]
