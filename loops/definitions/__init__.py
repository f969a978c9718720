"""From a definition as users write it to a checked, compiled and published version."""
