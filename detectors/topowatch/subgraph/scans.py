"""The scans that make up the subgraph detector."""

from topowatch.network import Network
from topowatch.scan import Scan
from topowatch.subgraph.blind import BlindScan
from topowatch.subgraph.links import LinkScan
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.whitening import Whitening


def subgraph_scans(network: Network, options: SubgraphScan, learned: bool) -> list[Scan]:
    whitening = Whitening(network, learned)
    scans: list[Scan] = []
    if options.links:
        scans.append(LinkScan(network, whitening, options, learned))
    if options.blind:
        scans.append(BlindScan(network, whitening, options, learned))
    return scans
