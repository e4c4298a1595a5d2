"""The graphs that are timed. Nodes are numbers from 0, in order."""

import networkx as nx

SIZES = (100, 1000, 10_000, 100_000)


def regular(size):
    return nx.compose(nx.empty_graph(size), nx.random_regular_graph(4, size, seed=size))


def hubs(size):
    return nx.barabasi_albert_graph(size, 2, seed=size)


def fat_tree(size):
    """Hosts and three tiers of switches, with the number of ports that comes nearest to `size` nodes."""
    ports = min(range(4, 200, 2), key=lambda ports: abs(ports**3 / 4 + 5 * ports**2 / 4 - size))
    graph, half = nx.Graph(), range(ports // 2)
    for pod in range(ports):
        for a in half:
            for b in half:
                graph.add_edge(("core", a, b), ("aggregation", pod, a))
                graph.add_edge(("aggregation", pod, a), ("edge", pod, b))
                graph.add_edge(("edge", pod, a), ("host", pod, a, b))
    return nx.convert_node_labels_to_integers(graph)


GRAPHS = {"regular": regular, "hubs": hubs, "fat tree": fat_tree}
