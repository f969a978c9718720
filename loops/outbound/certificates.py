"""Decides which certificates HTTPS and mail servers may show."""

import ssl
from pathlib import Path

import certifi


def tls_context() -> ssl.SSLContext:
    """Return a new context that trusts the system's certificates, or certifi's if there are none."""
    paths = ssl.get_default_verify_paths()
    # OpenSSL finds the certificates in a folder by names such as 5ed36f99.0.
    has_store = paths.cafile or (paths.capath and any(Path(paths.capath).glob("*.0")))
    return ssl.create_default_context(cafile=None if has_store else certifi.where())
