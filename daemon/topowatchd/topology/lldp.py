"""Reconciles the two sides of an LLDP table: a neighbour often spells a device or its port otherwise than it does."""

from collections import defaultdict

from topowatchd.text.names import list_names
from topowatchd.topology.wiring import Wiring


def reconcile(wiring: Wiring) -> Wiring:
    return _prefer_own_port_names(_merge_peer_names(wiring))


def _merge_peer_names(wiring: Wiring) -> Wiring:
    """A name that is only ever a peer, and is a device's but for its domain or case, is that device."""

    def stem(name: str) -> str:
        return name.casefold() if name[:1].isdecimal() else name.partition(".")[0].casefold()

    devices = defaultdict(set)
    for cable in wiring.cables:
        devices[stem(cable.source)].add(cable.source)
    # Names such as `rack1` and `rack1.server` are different things if a cable joins them.
    distinct = {stem(cable.source) for cable in wiring.cables if stem(cable.source) == stem(cable.target)}
    same = {}
    for name in wiring.nodes:
        if len(candidates := devices.get(stem(name), set())) == 1 and stem(name) not in distinct:
            [device] = candidates
            if device != name and ("." not in device or "." not in name or device.casefold() == name.casefold()):
                same[name] = device
    if not same:
        return wiring
    return Wiring(
        dict.fromkeys(same.get(name, name) for name in wiring.nodes),
        [cable._replace(target=same.get(cable.target, cable.target)) for cable in wiring.cables],
        [*wiring.notes, f"peers taken to be the devices of that name: {list_names(list(same), limit=3)}"],
    )


def _prefer_own_port_names(wiring: Wiring) -> Wiring:
    """Where both ends list their cables, `Gi0/1` and `GigabitEthernet0/1` are one port and not a bundle of two."""
    own, hearsay = defaultdict(set), defaultdict(set)
    for cable in wiring.cables:
        own[cable.source, cable.target].add(cable.source_port)
        hearsay[cable.target, cable.source].add(cable.target_port)
    devices = {device for device, _ in own}
    listed_back = [(peer, device) in own for device, peer in own if peer in devices]
    if 2 * sum(listed_back) <= len(listed_back):
        return wiring
    doubled = {
        ends
        for ends, ports in own.items()
        if "" not in ports and len(ports) >= len(hearsay[ends]) and hearsay[ends] - ports
    }
    if not doubled:
        return wiring
    return Wiring(
        wiring.nodes,
        [
            cable._replace(target_port="") if (cable.target, cable.source) in doubled else cable
            for cable in wiring.cables
        ],
        [*wiring.notes, "where the two ends spell an interface differently, the device's own spelling is used"],
    )
