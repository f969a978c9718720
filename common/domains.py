"""Converts domain names to the ASCII form that DNS and mail servers use."""

from email.utils import formataddr

import idna


def ascii_domain(domain: str) -> str:
    """Encode a domain by IDNA 2008, or raise ValueError.

    Python and Django use IDNA 2003, which turns straße.de into strasse.de: a domain that may have another owner.
    """
    return domain if domain.isascii() else idna.encode(domain, uts46=True).decode()


def ascii_address(name: str, address: str) -> str:
    """Format a name and an email address for a header, or raise ValueError."""
    local_part, _, domain = address.rpartition("@")
    return formataddr((name, f"{local_part}@{ascii_domain(domain)}"))
