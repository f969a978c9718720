"""The Stores' routes, and the base that every app's routes share."""
