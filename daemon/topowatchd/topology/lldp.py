"""Reconciles the two sides of an LLDP table: a neighbour often spells a device or its port otherwise than it does."""

from collections import Counter, defaultdict

from topowatchd.text.names import list_names
from topowatchd.topology.spelling import Hosts, alike_key, port_key
from topowatchd.topology.wiring import Wiring


def reconcile(wiring: Wiring) -> Wiring:
    return _prefer_own_port_names(_respell_ports(_merge_peer_names(_merge_spellings(wiring))))


def _merge_spellings(wiring: Wiring) -> Wiring:
    """Host names know no case. Of those that are spelled alike the commonest counts, unless a cable joins them."""
    uses = Counter(name for cable in wiring.cables for name in cable[:2])
    keys = {name: alike_key(name) for name in wiring.nodes}
    apart = {keys[it.source] for it in wiring.cables if it.source != it.target and keys[it.source] == keys[it.target]}
    commonest = {keys[name]: name for name, _ in reversed(uses.most_common()) if keys[name] not in apart}
    same = {name: commonest.get(key, name) for name, key in keys.items()}
    cables = [cable._replace(source=same[cable.source], target=same[cable.target]) for cable in wiring.cables]
    return Wiring(dict.fromkeys(same.values()), cables, wiring.notes)


def _merge_peer_names(wiring: Wiring) -> Wiring:
    """A name that is only ever a peer, and is a device's in another spelling, is that device."""
    devices = {cable.source for cable in wiring.cables}
    hosts = Hosts(devices)
    same = {name: device for name in wiring.nodes if name not in devices and (device := hosts.find(name))}
    # Names such as `rack1` and `rack1.server` are different things if a cable joins them.
    distinct = {cable.source for cable in wiring.cables if same.get(cable.target) == cable.source}
    same = {name: device for name, device in same.items() if device not in distinct}
    if not same:
        return wiring
    return Wiring(
        dict.fromkeys(same.get(name, name) for name in wiring.nodes),
        [cable._replace(target=same.get(cable.target, cable.target)) for cable in wiring.cables],
        [*wiring.notes, f"peers taken to be the devices of that name: {list_names(list(same), limit=3)}"],
    )


def _respell_ports(wiring: Wiring) -> Wiring:
    """`Gi0/1` and `GigabitEthernet0/1` are one port, under the name that its own device gives it."""
    own = {(cable.source, cable.source_port) for cable in wiring.cables}
    spelled = {(device, port_key(port)): port for device, port in sorted(own)}
    cables = [
        cable
        if (cable.target, cable.target_port) in own
        else cable._replace(
            target_port=spelled.setdefault((cable.target, port_key(cable.target_port)), cable.target_port)
        )
        for cable in wiring.cables
    ]
    return Wiring(wiring.nodes, cables, wiring.notes)


def _prefer_own_port_names(wiring: Wiring) -> Wiring:
    """Where both ends list their cables, a port that its peer knows by a number or a remark is still one."""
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
