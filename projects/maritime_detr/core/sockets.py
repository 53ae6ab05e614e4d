"""Reads the hosts and ports that the user gave, and listens on exactly those."""

import ipaddress
import socket
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from .addresses import without_secrets
from .errors import InputError

ANYWHERE = ("0.0.0.0", "::")
"""The hosts that stand for all of this computer's addresses."""


class Endpoint(NamedTuple):
    """A scheme, a host and a port. As text it is an address."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    @property
    def is_group(self) -> bool:
        """Whether the host is a multicast group."""
        with suppress(ValueError):
            return ipaddress.ip_address(self.host).is_multicast
        return False

    @property
    def is_loopback(self) -> bool:
        """Whether only this computer can reach it."""
        return is_loopback(self.host)


def is_loopback(host: str) -> bool:
    """Returns whether a host can only be this computer."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def endpoint_of(
    address: str, schemes: Collection[str], what: str, default_port: int | None = None
) -> Endpoint:
    """Parses SCHEME://HOST:PORT. A path or a query is allowed only with a `default_port`.

    Args:
        what: Names the address in the error.
    """
    with suppress(ValueError):
        parts = urlsplit(address.strip())
        port = default_port if parts.port is None else parts.port
        more = parts.path.strip("/") or parts.query or parts.username
        if parts.scheme in schemes and parts.hostname and port and (default_port or not more):
            parts.hostname.encode("idna")
            return Endpoint(parts.scheme, parts.hostname, port)
    forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
    raise InputError(f"{what} is {forms}, with nothing left out or added")


def bound_socket(endpoint: Endpoint, kind: socket.SocketKind) -> socket.socket:
    """Returns a socket that is bound to the endpoint, or raises InputError with the cause."""
    try:
        family, _, _, _, address = socket.getaddrinfo(*endpoint[1:], type=kind)[0]
        if kind == socket.SOCK_STREAM:
            return socket.create_server(address[:2], family=family)  # type: ignore[arg-type]
        listener = socket.socket(family, kind)
        try:
            listener.bind(address)
        except OSError:
            listener.close()
            raise
        return listener
    except OSError as error:
        raise InputError(
            f"cannot listen on {without_secrets(str(endpoint))}: "
            f"{str(error.strerror).partition(' (')[0]}; give a free port, and one of this "
            "computer's own addresses or 0.0.0.0 for all of them"
        ) from error


def own_hosts() -> list[str]:
    """Returns the IPv4 addresses at which other devices can reach this computer."""
    import psutil

    addresses = (each for card in psutil.net_if_addrs().values() for each in card)
    hosts = (each.address for each in addresses if each.family == socket.AF_INET)
    return [host for host in hosts if not host.startswith("127.")]
