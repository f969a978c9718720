from loops.admin import pipelines, runs  # noqa: F401
