"""Checks LINELOOP_URL, the address at which people reach the service."""

from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port


def host_of(url: str) -> str:
    """Return the URL's host in the form that ALLOWED_HOSTS takes, which keeps an IPv6 address in brackets."""
    scheme, _, rest = url.lower().partition("://")
    host, _ = split_domain_port(rest)
    if scheme not in ("http", "https") or not host:
        raise ImproperlyConfigured(
            "LINELOOP_URL is not valid. Give an address without a path, such as https://lineloop.example.com."
        )
    return host
