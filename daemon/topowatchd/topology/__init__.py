"""Reads topology files."""

import re
from collections.abc import Sequence
from pathlib import Path

from topowatchd.config.stream import StreamConfig
from topowatchd.errors import InputError
from topowatchd.text.files import open_text
from topowatchd.topology import build, graph_files
from topowatchd.topology.containerlab import read_containerlab
from topowatchd.topology.edge_list import read_edge_list
from topowatchd.topology.foreign import refuse_foreign, refuse_spreadsheet
from topowatchd.topology.model import Circuit, Topology

__all__ = ["Circuit", "Topology", "load_topology", "read_topology"]

MAX_CHARACTERS = 512 << 20

# A format is known by its file's name or, failing that, by how the file opens.
_FORMATS = (
    ((".graphml", ".xml"), r"\s*<", graph_files.read_graphml),
    ((".gml",), r"(?m:(?:.*\n){0,20}?\s*graph\s*\[)", graph_files.read_gml),
    ((".json",), r"\s*(\{|\[\s*\{)", graph_files.read_json),
    ((".yml", ".yaml"), r"(?ms:.*^topology:\s*$)", read_containerlab),
    ((".dot", ".gv"), r"\s*(strict\s+)?(di)?graph\b[^{\n]*\s*\{", graph_files.read_dot),
)


def load_topology(config: StreamConfig) -> Topology:
    return read_topology(config.topology, config.signal_on, config.counted_by, config.name_from, config.columns)


def read_topology(
    path: Path,
    signal_on: str = "nodes",
    counted_by: str = "sender",
    name_from: str | None = None,
    columns: Sequence[str] = (),
) -> Topology:
    refuse_spreadsheet(path)
    with open_text(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"{path}: a topology file may be at most {MAX_CHARACTERS >> 20} MiB")
        refuse_foreign(path, text[:2000])
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        readers = [reader for suffixes, _, reader in _FORMATS if suffix in suffixes]
        readers += [reader for _, opening, reader in _FORMATS if re.match(opening, text[:2000])]
        wiring = readers[0](path, text) if readers else read_edge_list(path, text, columns)
    wiring = build.apply_labels(wiring, name_from)
    if signal_on == "links":
        return build.signal_on_links(path, wiring, counted_by)
    return build.signal_on_nodes(path, wiring)
