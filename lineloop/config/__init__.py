"""Reads and checks the environment variables that lineloop.settings is made from."""
