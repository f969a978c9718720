"""Reads and checks the environment variables from which lineloop.settings is built."""
