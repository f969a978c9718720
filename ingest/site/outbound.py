"""The settings for calling out. A wrong one stops the start, not the first call."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from django.core.exceptions import ImproperlyConfigured


def allowed_networks(listed: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(network) for network in listed.replace(",", " ").split()]
    except ValueError as error:
        raise ImproperlyConfigured(f"LINELOOP_ALLOW_NETWORKS lists networks such as 10.1.0.0/16: {error}.") from None
