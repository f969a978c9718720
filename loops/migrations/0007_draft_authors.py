from typing import Any

from django.db import migrations

import common.values.fields


def name_authors(apps: Any, schema_editor: Any) -> None:
    """Turn each draft's stacks of definitions into snapshots. Only the last editor is known, who is given all."""
    drafts = apps.get_model("loops", "Draft").objects
    for draft in drafts.select_related("changed_by").iterator(chunk_size=1):
        name = draft.changed_by.username if draft.changed_by else "Somebody"
        shared = {"based_on": draft.based_on_id, "authors": [name], "changed_by": name}
        drafts.filter(pk=draft.pk).update(
            authors=[name],
            earlier=[{"definition": definition, **shared} for definition in draft.earlier],
            later=[{"definition": definition, **shared} for definition in draft.later],
        )


class Migration(migrations.Migration):
    dependencies = [("loops", "0006_jobs_by_due_time")]

    operations = [
        migrations.AddField("draft", "authors", common.values.fields.ExactJSONField(default=list)),
        migrations.RunPython(name_authors),
    ]
