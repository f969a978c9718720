"""The admin pages of pipelines, runs, reviews and deliveries. Importing the modules registers them."""

from loops.admin import deliveries, pipelines, reviews, runs  # noqa: F401
