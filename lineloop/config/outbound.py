"""The settings for calling out. A wrong one stops the start, not the first call."""

import base64
import secrets
from contextlib import suppress
from email.utils import parseaddr
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

from lineloop.config.home import generated_secret


def allowed_networks(listed: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(network) for network in listed.replace(",", " ").split()]
    except ValueError as error:
        raise ImproperlyConfigured(f"LINELOOP_ALLOW_NETWORKS lists networks such as 10.1.0.0/16: {error}.") from None


def webhook_secret(given: str, home: Path) -> str:
    """Callbacks are always signed, so an installation that sets no secret gets one of its own."""
    secret = given.strip() or generated_secret(home, "webhook-secret", _new_webhook_secret)
    with suppress(ValueError):
        key = secret.removeprefix("whsec_").rstrip("=")
        if base64.b64decode(key + "=" * (-len(key) % 4), validate=True):
            return secret
    raise ImproperlyConfigured("LINELOOP_WEBHOOK_SECRET is whsec_ and then base64, as `openssl rand -base64 32` gives.")


def _new_webhook_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def sender(given: str) -> str:
    if not all(parseaddr(given)[1].partition("@")):
        raise ImproperlyConfigured("LINELOOP_EMAIL_FROM is an address, such as Lineloop <lineloop@example.com>.")
    return given


def mail_settings(url: str) -> dict[str, Any]:
    try:
        given = environ.Env.email_url_config(url) if url else {}
    except (ImproperlyConfigured, ValueError):
        raise ImproperlyConfigured("EMAIL_URL is a URL such as smtp+tls://user:password@host:587.") from None
    usual_port = 465 if given.get("EMAIL_USE_SSL") else 587 if given.get("EMAIL_USE_TLS") else 25
    return {"EMAIL_PORT": usual_port} | {name: value for name, value in given.items() if value and name != "OPTIONS"}
