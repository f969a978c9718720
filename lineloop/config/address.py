"""What follows from LINELOOP_URL, the address at which people reach the service."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port

_BEHIND_TLS_PROXY = {
    "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https"),
    "AXES_CLIENT_IP_CALLABLE": "lineloop.accounts.proxy.client_address",
    "SECURE_SSL_REDIRECT": True,
    # Programs beside the service may bypass the proxy, and a redirect would turn their POST into a GET.
    "SECURE_REDIRECT_EXEMPT": ["^api/v1/", "^healthz$", "^metrics$"],
    "SECURE_HSTS_SECONDS": 365 * 24 * 3600,
    "SESSION_COOKIE_SECURE": True,
    "CSRF_COOKIE_SECURE": True,
    # HSTS for subdomains, and preloading, bind other sites too. That is for the domain's owner to decide.
    "SILENCED_SYSTEM_CHECKS": ["security.W005", "security.W021"],
}


def address_settings(url: str, allowed_hosts: list[str]) -> dict[str, Any]:
    scheme, _, place = url.lower().partition("://")
    host, _ = split_domain_port(place)
    if scheme not in ("http", "https") or not host:
        raise ImproperlyConfigured("LINELOOP_URL is an address without a path, such as https://lineloop.example.com.")
    settings = {"ALLOWED_HOSTS": [*allowed_hosts, host], "CSRF_TRUSTED_ORIGINS": [url.lower()]}
    return settings | _BEHIND_TLS_PROXY if scheme == "https" else settings
