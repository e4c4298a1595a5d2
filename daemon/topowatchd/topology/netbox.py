"""NetBox's API: a reply from /api/dcim/cables/ or /api/dcim/interfaces/, or its list of results."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from topowatchd.errors import InputError
from topowatchd.text.files import clean
from topowatchd.topology.inventory import PASS_THROUGH, Inventory
from topowatchd.topology.wiring import Cable, Wiring

_KEYS = {"a_terminations", "termination_a", "connected_endpoints"}


class _End(NamedTuple):
    device: str
    port: str
    kind: str
    circuit: object = None


def is_netbox(data: Any) -> bool:
    results = data.get("results") if isinstance(data, dict) else data
    return isinstance(results, list) and any(isinstance(it, dict) and _KEYS & it.keys() for it in results[:1])


def read_netbox(path: Path, data: Any) -> Wiring:
    results = data["results"] if isinstance(data, dict) else data
    if isinstance(data, dict) and (data.get("next") or data.get("previous")):
        advice = "fetch them all with ?limit=0, or join the pages' `results` in one list"
        raise InputError(f"{path}: this is one page, with {len(results):,} of {data.get('count')} results; {advice}")
    inventory = Inventory()
    try:
        for a, b, status in _through_circuits([found for result in results for found in _cables(result)]):
            if not inventory.add(Cable(a.device, b.device, a.port, b.port), status, (a.kind, b.kind)):
                raise InputError(f"{path}, from {a.device}:{a.port} to {b.device}:{b.port}: {PASS_THROUGH}")
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a list of NetBox's cables or interfaces: {error!r:.100}") from None
    return inventory.wiring()


def _end(termination: dict[str, Any], kind: str) -> _End:
    device = termination.get("device") or {}
    name, circuit = device.get("name") or device.get("display") or "", termination.get("circuit") or {}
    return _End(clean(name), clean(termination.get("name") or ""), kind, circuit.get("id"))


def _cables(result: dict[str, Any]) -> Iterator[tuple[_End, _End, str]]:
    status = result.get("status") or ""
    status = status["value"] if isinstance(status, dict) else status
    if "connected_endpoints" in result:
        status = "planned" if result.get("connected_endpoints_reachable") is False else ""
        peers = [_end(it, "") for it in result["connected_endpoints"] or ()]
        yield from ((_end(result, ""), peer, status) for peer in peers if peer.device)
    elif "termination_a" in result:  # before NetBox 3.3
        a, b = (_end(result[f"termination_{side}"], result[f"termination_{side}_type"]) for side in "ab")
        yield a, b, status
    else:
        near, far = ([_end(it["object"], it["object_type"]) for it in result[f"{side}_terminations"]] for side in "ab")
        # A breakout cable has one port at one end, and several at the other: that port's counter is no one link's.
        near, far = (
            [it._replace(port="") for it in own] if len(own) < len(other) else own
            for own, other in ((near, far), (far, near))
        )
        pairs = zip(near, far, strict=True) if len(near) == len(far) else ((a, b) for a in near for b in far)
        yield from ((a, b, status) for a, b in pairs)


def _through_circuits(cables: list[tuple[_End, _End, str]]) -> Iterator[tuple[_End, _End, str]]:
    """The cables at a circuit's two ends are one link. A circuit with one cable leads out of the network."""
    ends = defaultdict(list)
    for a, b, status in cables:
        if a.circuit is None and b.circuit is None:
            yield a, b, status
        else:
            ends[b.circuit if a.circuit is None else a.circuit].append((a if a.circuit is None else b, status))
    for (a, status), (b, other) in (pair for pair in ends.values() if len(pair) == 2):
        yield a, b, status if other == "connected" else other
