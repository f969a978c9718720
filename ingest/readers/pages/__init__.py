"""Reads documents that are laid out on pages: plain PDFs and scans."""
