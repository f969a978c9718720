"""The Stores' REST routes."""
