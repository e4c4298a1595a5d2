"""What to check next, for each kind of alarm. A test keeps these equal to the alert rules' runbooks."""

from topowatch.alarm import Kind

RUNBOOKS: dict[Kind, str] = {
    "down": (
        "Check the named ports' state and light levels at both ends, or the router's power and console. Then check "
        "that the detour has room. If the work was planned, mute the link or the router."
    ),
    "flapping": (
        "Read the named ports' logs and light levels. Drain the cable until it is mended: each flap drops traffic "
        "while routes converge."
    ),
    "loss": (
        "On a cable, check the receiving port's errors, the optics and any carrier in between. In a router, check "
        "its drop counters, filters, null routes and fabric. Drain it if the loss goes on."
    ),
    "errors": (
        "Errors point to a dirty or failing fibre or optic at the named port. Discards mean that its queue is full: "
        "move traffic or add capacity."
    ),
    "split": (
        "On the named router, check the bundle's members, their weights and the hash settings, and look for one "
        "very large flow. The fullest member limits the whole bundle."
    ),
    "surge": (
        "Find where the rise begins: a new or rerouted flow, a flood, a batch job, or a slow dependency. A job that "
        "comes at the same time each day or week stops paging from its third run. If it was planned, mute it."
    ),
    "drop": (
        "Check whether the load has moved or is gone: the alarm lists what rose at the same time. If nothing did, "
        "look upstream for a failed source, a withdrawn route or a filter. If it was planned, mute it."
    ),
    "correlation": (
        "Compare the nodes' charts on the status page. Look for what they share: a large or rerouted flow, a loop, "
        "a flood, or a common power feed or line card. If the work was planned, mute the nodes in the config."
    ),
    "coupling": (
        "The alarm says which link has appeared or vanished. Check its ends for a failed circuit, a new adjacency "
        "or a routing change. If the change is meant to stay, update the topology file and reload."
    ),
}
