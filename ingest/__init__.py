"""The door: documents, uploads and readers. Also the site around them: settings, keys, serving, the database."""
