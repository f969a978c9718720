"""What a release has stored opens in this version, and its runs go on."""
