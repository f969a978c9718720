"""The terminal side of `lineloop run`: its output, its progress bars, and its handling of Ctrl-C."""
