"""What docs/guarantees.md promises about checks and reviews, tried through the REST API alone."""
