from django.db import migrations

# One scan, which rewrites only the rows that change. ASCII keys, with one byte a character, skip the Unicode check.
# A few rare characters expand in NFC. A key that would grow past the limit of 500 stays as it is, because it might
# not fit the index.
NORMALIZE_KEYS = """
    UPDATE stores_entry SET key = normalize(key, NFC)
    WHERE CASE
        WHEN octet_length(key) = char_length(key) OR key IS NFC NORMALIZED THEN false
        ELSE char_length(normalize(key, NFC)) <= 500
    END
"""


class Migration(migrations.Migration):
    dependencies = [("stores", "0001_initial")]

    operations = [migrations.RunSQL(NORMALIZE_KEYS, migrations.RunSQL.noop)]
