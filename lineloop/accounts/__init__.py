"""Access control: API keys, and the four roles."""
