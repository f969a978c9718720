"""The routes of pipelines and runs."""
