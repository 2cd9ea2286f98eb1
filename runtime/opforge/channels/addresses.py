"""Addresses as users write them."""

import ipaddress
from typing import Any

Address = str | tuple[str, int]


def host_and_port(address: Address) -> tuple[str, int]:
    if isinstance(address, str):
        host, _, port = address.strip().rpartition(":")
    elif isinstance(address, tuple) and len(address) == 2:
        host, port = map(str, address)
    else:
        raise TypeError(f"an address is 'host:port' or (host, port), not {type(address).__name__}")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"an address is 'host:port' with a port up to 65535, not {address!r}")
    return host.removeprefix("[").removesuffix("]"), int(port)


def spelled(socket_address: tuple[Any, ...]) -> str:
    host, port = socket_address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def all_loopback(*socket_addresses: tuple[Any, ...]) -> bool:
    hosts = (ipaddress.ip_address(address[0]) for address in socket_addresses)
    return all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)
