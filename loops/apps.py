"""Registers this app's jobs and node types."""

from django.apps import AppConfig


class LoopsConfig(AppConfig):
    name = "loops"
    verbose_name = "Pipelines"

    def ready(self) -> None:
        from loops import jobs  # noqa: F401
        from loops.contract.registry import register
        from loops.nodes.builtin import BUILTIN_TYPES

        register(*BUILTIN_TYPES)
