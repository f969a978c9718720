"""Finds the client's address behind a TLS proxy, for counting failed logins. It is not used without a proxy."""

from ipaddress import IPv6Address, IPv6Network, ip_address

from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """Return the address that the proxy has forwarded, or else the connection's address."""
    peer: str = request.META["REMOTE_ADDR"]
    try:
        # A public peer has bypassed the proxy, so its headers prove nothing.
        if ip_address(peer).is_global:
            return peer
        # The proxy adds the last address. Any before it come from the client.
        client = ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip())
    except ValueError:
        return peer
    if isinstance(client, IPv6Address):
        # One subscriber has a whole /64, and could take a new address for each guess.
        return str(client.ipv4_mapped or IPv6Network((int(client), 64), strict=False).network_address)
    return str(client)
