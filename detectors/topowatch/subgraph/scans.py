"""The scans that make up the subgraph detector."""

from topowatch.contract.scan import Scan
from topowatch.graph.network import Network
from topowatch.subgraph.blind import BlindScan
from topowatch.subgraph.links import LinkScan
from topowatch.subgraph.options import SubgraphScan
from topowatch.subgraph.suspect_scan import SuspectScan
from topowatch.subgraph.whitening.blocks import Whitening
from topowatch.subgraph.whitening.estimated import EstimatedWhitening
from topowatch.subgraph.whitening.given import GivenWhitening


def subgraph_scans(network: Network, options: SubgraphScan, learned: bool) -> list[Scan]:
    whitening: Whitening
    if options.taps is not None:
        whitening = GivenWhitening(network, options, options.taps, learned)
    else:
        whitening = EstimatedWhitening(network, options) if learned else Whitening(network, options)
    chosen = ((SuspectScan, options.suspects), (LinkScan, options.scans_links), (BlindScan, options.blind))
    return [scan(network, whitening, options, learned) for scan, wanted in chosen if wanted]
