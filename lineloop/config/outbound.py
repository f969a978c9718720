"""Checks the settings for HTTP calls and email, so that a wrong one stops the start rather than the first call."""

import base64
import secrets
from contextlib import suppress
from email.utils import parseaddr
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from common.domains import ascii_address, ascii_domain
from lineloop.config.environment import env
from lineloop.config.home import generated_secret

_STARTTLS_PORTS = (25, 587, 2525)


def allowed_networks() -> list[IPv4Network | IPv6Network]:
    try:
        return env.list("LINELOOP_ALLOW_NETWORKS", ip_network, [])
    except ValueError as error:
        raise ImproperlyConfigured(
            f"LINELOOP_ALLOW_NETWORKS must list networks such as 10.1.0.0/16: {error}."
        ) from None


def webhook_secret(given: str, home: Path) -> str:
    """Check the secret that signs callbacks. They are always signed, so one is generated if none is given."""
    secret = given.strip() or generated_secret(home, "webhook-secret", _new_webhook_secret)
    with suppress(ValueError):
        key = secret.removeprefix("whsec_").rstrip("=")
        if base64.b64decode(key + "=" * (-len(key) % 4), validate=True):
            return secret
    raise ImproperlyConfigured(
        "LINELOOP_WEBHOOK_SECRET must be whsec_ followed by base64, such as the output of `openssl rand -base64 32`."
    )


def _new_webhook_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def checked_sender(given: str) -> str:
    """Return the sender of emails, in ASCII."""
    name, address = parseaddr(given)
    with suppress(ValueError):
        if all(address.partition("@")):
            return ascii_address(name, address)
    raise ImproperlyConfigured("LINELOOP_EMAIL_FROM must be an address, such as Lineloop <lineloop@example.com>.")


def mail_settings(url: str) -> dict[str, Any]:
    """Return Django's email settings for EMAIL_URL, with a default for each one that the URL leaves out."""
    try:
        given = env.email_url_config(url) if url else {}
        given["EMAIL_HOST"] = ascii_domain(given.get("EMAIL_HOST") or "")
    except (ImproperlyConfigured, ValueError):
        # The library's message may quote the password.
        raise ImproperlyConfigured("EMAIL_URL must look like smtp+tls://user:password@host:587.") from None
    # django-environ takes smtps for STARTTLS. That is kept only on the ports where nothing else would work.
    if url.lower().startswith("smtps:") and given["EMAIL_PORT"] not in _STARTTLS_PORTS:
        given |= {"EMAIL_USE_TLS": False, "EMAIL_USE_SSL": True}
    defaults = {
        "EMAIL_BACKEND": "django.core.mail.backends.smtp.EmailBackend",
        "EMAIL_HOST": "localhost",
        "EMAIL_PORT": 465 if given.get("EMAIL_USE_SSL") else 587 if given.get("EMAIL_USE_TLS") else 25,
        "EMAIL_HOST_USER": "",
        "EMAIL_HOST_PASSWORD": "",
        "EMAIL_USE_TLS": False,
        "EMAIL_USE_SSL": False,
        "EMAIL_FILE_PATH": None,
    }
    return {name: given.get(name) or default for name, default in defaults.items()}
