"""The usual names of interface counters and of their tags: IF-MIB, OpenConfig, Cisco, Linux and OpenTelemetry."""

import re
from collections.abc import Container

from topowatch.graph.cabling import Role

DEVICE_TAGS = (
    *("source", "agent_host", "sysName", "hostname", "target", "instance"),
    *("host.name", "host_name", "nodename", "node", "host", "router", "device"),
)
INTERFACE_TAGS = (
    *("ifName", "interface_name", "interface-name", "interface", "network.interface.name"),
    *("name", "device", "ifDescr", "port"),
)

# The 32-bit ifInOctets and ifOutOctets are left out: at a gigabit they wrap more than once a minute.
_ENDINGS: dict[Role, str] = {
    "out": "ifhcoutoctets|out_octets|bytes_sent|network_transmit_bytes",
    "in": "ifhcinoctets|in_octets|bytes_received|bytes_recv|network_receive_bytes",
    "errors": "ifinerrors|in_errors|input_errors|err_in|network_receive_errs",
    "discards": "ifoutdiscards|out_discards|output_drops|drop_out|network_transmit_drop",
    "speed": "ifhighspeed|high_speed|port_speed|network_speed_bytes",
}
_ROLES = {role: re.compile(rf"(.*_)?({endings})(_total)?") for role, endings in _ENDINGS.items()}
_BY_DIRECTION: dict[str, dict[str, Role]] = {
    "system_network_io": {"transmit": "out", "receive": "in"},
    "system_network_errors": {"receive": "errors"},
    "system_network_dropped": {"transmit": "discards"},
    "system_network_packet_dropped": {"transmit": "discards"},
}
_NOT_A_PORT = re.compile(r"subinterface|queue|qos|ipv[46]|protocol|container_|mpls|lacp|lldp")
_MODULE = re.compile(r"(?<![^/])[\w-]+:")
_COLLECTOR = re.compile(r".*(replica|poller|collector|telegraf).*|prometheus|job|agent|(instance|subscription).name")
_PART = re.compile(r".*(queue|class|qos|vlan|subif|subinterface|protocol|family|direction).*|unit|cos|afi")


def plain_path(metric: str) -> str:
    """A gNMI path without the origin and module names that some vendors add.

    >>> plain_path("openconfig:/openconfig-interfaces:interfaces/interface/state")
    'interfaces/interface/state'
    """
    return _MODULE.sub("", metric).lstrip("/") if "/" in metric else metric


def _words(metric: str) -> str:
    return re.sub(r"[\W_]+", "_", plain_path(metric[:400]).lower())


def roles_of(metric: str) -> dict[str, Role]:
    """What a metric counts, by the value of its `direction` tag; or under "" if it has none.

    >>> roles_of("/interfaces/interface/state/counters/in-octets"), roles_of("ifHCOutUcastPkts")
    ({'': 'in'}, {})
    """
    words = _words(metric)
    if by_direction := _BY_DIRECTION.get(re.sub(r"(_bytes)?(_total)?$", "", words)):
        return by_direction
    role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(words)), None)
    return {"": role} if role and is_of_a_port(metric) else {}


def usual_names() -> str:
    """A regular expression that matches all of the usual names, and a few others."""
    endings = "|".join([*_ENDINGS.values(), *(f"{name}(_bytes)?" for name in _BY_DIRECTION)])
    return f"(?i)(.*_)?({endings})(_total)?".replace("_", "[._:]")


def is_of_a_port(path: str) -> bool:
    """Otherwise counters with the usual names belong to a subinterface, a queue or a protocol."""
    return not _NOT_A_PORT.search(_words(path))


def speed_factor(metric: str) -> float:
    """Speeds are in bit/s, or in Mbit/s where they are under a million. This one is neither."""
    return 8.0 if _words(metric).endswith("speed_bytes") else 1.0


def names_a_collector(tag: str, tags: Container[str]) -> bool:
    """Whether a tag tells who read a counter, and not which counter it is."""
    return bool(_COLLECTOR.fullmatch(tag.lower())) or (tag == "host" and ("source" in tags or "agent_host" in tags))


def names_a_part(tag: str) -> bool:
    """Whether a tag divides a port's traffic, so that the series are to be added up."""
    return bool(_PART.fullmatch(tag.lower()))
