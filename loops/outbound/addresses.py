"""Decides which IP addresses a pipeline may call: public ones, and those in networks that the operator lists."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Older releases of Python wrongly treat most of this network as public.
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")


def is_allowed(text: str, listed: Iterable[IPv4Network | IPv6Network]) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return any(address in network for network in listed) or _is_public(address)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS
    # NAT64 and 6to4 addresses are routed to the IPv4 address that they contain.
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.sixtofour:
        return _is_public(address.sixtofour)
    return address.is_global and address in _GLOBAL_UNICAST
