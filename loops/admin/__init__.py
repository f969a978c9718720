from loops.admin import deliveries, pipelines, reviews, runs  # noqa: F401
