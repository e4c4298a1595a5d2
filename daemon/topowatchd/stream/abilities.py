"""What a stream's data lets it diagnose, and what more it would need."""

from collections.abc import Collection, Iterator

from topowatch.wording import listed
from topowatchd.topology.model import Topology


def abilities(roles: Collection[str], topology: Topology) -> Iterator[str]:
    """`roles` are those that its ports have."""
    if not topology.circuits:
        yield "diagnoses: surges, drops, and changes in how nodes move together"
        yield "dead cables and routers, loss, errors and splits need interface counters and `signal_on: links`"
        return
    named = all(circuit.interfaces for circuit in topology.circuits.values())
    bundles = any(len(circuit.interfaces) > 1 for circuit in topology.circuits.values())
    needs = {
        "dead cables and routers, flapping, surges and drops": "",
        "dead bundle members and changed splits": "" if named else "interface names in the topology",
        "silent loss": " and ".join(f"`{role}`" for role in ("in", "out") if role not in roles),
        "errors": "" if "errors" in roles else "`errors`",
        "congestion": "" if "discards" in roles else "`discards`",
        "how full links are": "" if "speed" in roles else "`speed`",
    }
    if named and not bundles:
        del needs["dead bundle members and changed splits"]
    yield f"diagnoses: {'; '.join(what for what, need in needs.items() if not need)}"
    if lacking := [f"{what} (needs {need})" for what, need in needs.items() if need]:
        yield f"cannot tell: {listed(lacking)}"
