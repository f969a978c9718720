from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("loops", "0004_lost_attempts")]

    operations = [
        migrations.AddField("delivery", "reached", ArrayField(models.TextField(), default=list, db_default=[])),
    ]
