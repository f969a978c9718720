from importlib.metadata import entry_points

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class IngestConfig(AppConfig):
    name = "ingest"
    verbose_name = "Documents and keys"

    def ready(self) -> None:
        from ingest import retention  # noqa: F401 (it registers its job)
        from ingest.access.roles import create_roles
        from ingest.nodes.extract import Extract
        from ingest.nodes.forward import Forward
        from ingest.nodes.split import Split
        from ingest.nodes.upload import Upload
        from ingest.samples import DocumentSamples
        from loops.editor.samples import register_samples
        from loops.nodes.registry import register

        register_samples(DocumentSamples())
        register(Upload, Extract, Split, Forward)
        for plugin in entry_points(group="lineloop.nodes"):
            plugin.load()
        post_migrate.connect(create_roles, sender=self)
