"""Who may do what: API keys and the four roles."""
