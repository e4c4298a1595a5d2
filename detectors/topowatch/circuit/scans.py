"""The scans that make up the circuit detector."""

from topowatch.baseline.ports import Ports
from topowatch.circuit.down import DownScan
from topowatch.circuit.drains import DrainScan
from topowatch.circuit.errors import ErrorScan
from topowatch.circuit.loss import LossScan
from topowatch.circuit.options import CircuitScan
from topowatch.circuit.split import SplitScan
from topowatch.contract.scan import Scan


def circuit_scans(ports: Ports, options: CircuitScan, unit: str) -> list[Scan]:
    down = DownScan(ports, unit)
    return [
        down,
        LossScan(ports, unit, options.least_loss),
        ErrorScan(ports, unit, (options.least_errors, options.least_discards)),
        DrainScan(ports, unit),
        SplitScan(ports, unit, options.least_split, down),
    ]
