"""Which domains and addresses the network tools may reach."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from ...errors import ConfigError

NAT64, GLOBAL_UNICAST = ip_network("64:ff9b::/96"), ip_network("2000::/3")
# Cloud providers run internal services at these addresses, and not every Python version counts them as private.
CLOUD_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in NAT64:
            return _is_public(IPv4Address(address.packed[-4:]))
        if address not in GLOBAL_UNICAST or address.sixtofour or address.teredo:  # Tunnels hold an IPv4 address.
            return False
    return address.is_global and not address.is_multicast and not any(address in one for one in CLOUD_INTERNAL)


def _each(given: Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def _domain(spelling: str) -> str:
    bare = re.sub(r"^(\w+://)?(\*?\.)?", "", spelling.strip())
    if not (host := URL(f"//{bare}").raw_host) or re.search(r"[*,\s]", host):
        raise ValueError(f"{spelling!r} is not a domain, such as example.com")
    return host.rstrip(".")


class Guard:
    def __init__(self, allowed: Iterable[str] = (), blocked: Iterable[str] = (), private: Iterable[str] = ()) -> None:
        try:
            self.allowed, self._blocked = [*map(_domain, _each(allowed))], [*map(_domain, _each(blocked))]
            self._private = [ip_network(network) for network in _each(private)]
        except ValueError as error:
            raise ConfigError(f"network_tools: {error}.") from None

    def allows_address(self, spelling: str) -> bool:
        address = ip_address(spelling)
        address = getattr(address, "ipv4_mapped", None) or address
        return _is_public(address) or any(address in network for network in self._private)

    def allows_url(self, url: str | URL) -> bool:
        """Whether the URL may be fetched. A domain that is allowed or blocked includes its subdomains."""
        try:
            host = "." + (URL(url).raw_host or "").rstrip(".").lower()
        except ValueError:
            return False
        allowed, blocked = (any(host.endswith(f".{one}") for one in given) for given in (self.allowed, self._blocked))
        return host != "." and not blocked and (allowed or not self.allowed)
