"""The base that every app's REST routes share."""
