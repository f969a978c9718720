"""The public Python API, which docs/python.md describes. Importing it reads the settings from the environment."""

from django.apps import apps
from django.conf import settings

from ingest.cli import use_settings

# Not `django.setup()`, which would replace the importing program's logging.
if not apps.models_ready:
    use_settings(as_service=False)
    apps.populate(settings.INSTALLED_APPS)

from lineloop._calls import publish, run
from stores.refusals import Refusal

__all__ = ["Refusal", "publish", "run"]
