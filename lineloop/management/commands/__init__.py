"""One module for each subcommand of `lineloop` that belongs to the project."""
