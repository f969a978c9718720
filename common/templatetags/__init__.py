"""Template filters that every app's pages use."""
