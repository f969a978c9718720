"""The admin pages of the Stores."""

from stores.admin import stores  # noqa: F401
