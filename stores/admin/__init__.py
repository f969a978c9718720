from stores.admin import stores  # noqa: F401
