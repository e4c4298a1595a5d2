"""How many faults are diagnosed, how soon and in how many alarms: simulated ones, and those in labelled recordings.

Each FOLDER holds counters.csv.gz, cables.csv, and events.csv with the columns start, kind and at. Several kinds or
routers are parted by semicolons.
"""

import csv
import json
import subprocess
import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from topowatch import Monitor
from topowatchd.simulation import FAULT_KINDS, PortSimulator, cables_for, random_faults, small_world
from topowatchd.text.times import parse_time

RUNS, PERIOD, BUDGET = 20, 60, 10_080
HISTORY, DURATION, PAUSE = 1000, 40, 160
SOON = 12


def simulated():
    outcomes, others, ticks = defaultdict(list), 0, HISTORY + len(FAULT_KINDS) * (DURATION + PAUSE)
    for seed in range(100, 100 + RUNS):
        network = PortSimulator(cables_for(small_world(40, seed)), period=PERIOD, seed=seed)
        plan = random_faults(network.cabling, network.loads, start=HISTORY, duration=DURATION, pause=PAUSE, seed=seed)
        network.faults = iter(faults := list(islice(plan, len(FAULT_KINDS))))
        rates = network.take(ticks)
        alarms = Monitor(network.cabling, BUDGET, period=PERIOD, unit="bit/s").update(
            rates | {"speed": 1e6 * rates["speed"]}
        )
        fired = [alarm for alarm in alarms if alarm.state == "firing"]
        others += len(fired)
        for fault in faults:
            during = [alarm for alarm in fired if fault.start <= alarm.tick < fault.stop + DURATION]
            delay = min((alarm.tick - fault.start + 1 for alarm in during if fault.is_found_by(alarm)), default=np.inf)
            outcomes[fault.kind].append((delay, len(during)))
            others -= len(during)
    print("| Fault | Diagnosed | In tick, median | Alarms each |\n| --- | --- | --- | --- |")
    for kind, results in outcomes.items():
        delays, counts = np.array(results).T
        print(f"| {kind} | {(delays <= SOON).sum()} of {RUNS} | {np.median(delays):g} | {counts.mean():.2f} |")
    print(f"\nOther alarms: {others}. The budget allows {RUNS * ticks / BUDGET:.1f}.")


def recorded(folders):
    print("\n| Recording | Diagnosed after | Alarms |\n| --- | --- | --- |")
    for folder in folders:
        options = "--topology", folder / "cables.csv", "--signal-on", "links", "--period", "10s", "--json"
        command = sys.executable, "-m", "topowatchd", "replay", folder / "counters.csv.gz", *options
        records = map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
        fired = [record for record in records if record["state"] == "firing"]
        for event in csv.DictReader((folder / "events.csv").read_text().splitlines()):
            place, kinds = set(filter(None, event["at"].split(";"))), event["kind"].split(";")
            right = (it for it in fired if it["kind"] in kinds and place in (set(), set(it["at"])))
            delays = (parse_time(it["time"]) - parse_time(event["start"]) for it in right)
            print(f"| {folder.name} | {min((it for it in delays if it >= 0), default=np.inf):.0f} s | {len(fired)} |")


if __name__ == "__main__":
    simulated()
    recorded([Path(name) for name in sys.argv[1:]])
