from loops.admin import pipelines, reviews, runs  # noqa: F401
