import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import stores.values.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Store",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(max_length=100, unique=True)),
                (
                    "max_entries_per_key",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Older entries of a key are deleted. Leave empty to keep all.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "max_age_days",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Older entries are deleted. Leave empty to keep all.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("entry_count", models.BigIntegerField(default=0, editable=False, verbose_name="entries")),
                ("last_position", models.BigIntegerField(default=0, editable=False)),
            ],
            options={
                "ordering": ["slug"],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "store_id", "position", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("key", models.TextField(db_collation="C")),
                ("value", stores.values.fields.ExactJSONField()),
                ("created_at", models.DateTimeField()),
                ("run", models.UUIDField(null=True)),
                ("item_index", models.IntegerField(null=True)),
                ("reverted", models.BooleanField(db_default=False)),
                (
                    "store",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="entries",
                        to="stores.store",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
                "default_permissions": ("add", "view"),
                "indexes": [
                    models.Index(fields=["store", "key", "position"], name="entry_by_key"),
                    models.Index(
                        condition=models.Q(("reverted", True)), fields=["store", "position"], name="entry_reverted"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run", models.UUIDField()),
                ("node", models.TextField()),
                ("path", models.TextField()),
                ("first_position", models.BigIntegerField()),
                ("last_position", models.BigIntegerField()),
                (
                    "store",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="batches",
                        to="stores.store",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "batches",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("run", "node", "path", "store"), name="a_step_commits_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("digest", models.TextField(primary_key=True, serialize=False)),
                ("fingerprint", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
