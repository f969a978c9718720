"""The REST API of pipelines, runs, reviews, deliveries and downloads."""
