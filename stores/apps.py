"""The Django app of the Stores."""

from django.apps import AppConfig


class StoresConfig(AppConfig):
    name = "stores"
