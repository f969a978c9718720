from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("loops", "0003_outdated_steps")]

    operations = [migrations.RenameField("run", "deaths", "lost_attempts")]
