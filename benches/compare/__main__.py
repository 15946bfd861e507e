"""Times zarrkit and its peers. A run of all rows also rewrites the tables and the chart in the docs."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from . import report, results
from .processes import OUR_RUNNER, serving
from .results import Row
from .trial import OURS, Trial


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run [--no-build]", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the rows with one of these in their name")
    parser.add_argument("--set", choices=report.SETS, help="run only this set")
    parser.add_argument(
        "--seed", default="1", type=int, help="picks the varied set's shapes, types and levels"
    )
    parser.add_argument(
        "--patience",
        type=float,
        default=60,
        help="for how many seconds a row is repeated to narrow its margin",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--ours", action="store_true", help="time only zarrkit, against the peers' saved times; save nothing"
    )
    mode.add_argument(
        "--narrow", action="store_true", help="add rounds to the saved rows whose margin is over 10%%"
    )
    mode.add_argument("--publish", action="store_true", help="rewrite the docs from the saved results")
    return parser.parse_args()


def saved_rows(workloads: list[dict[str, Any]]) -> list[Row]:
    saved = results.load()
    if missing := [workload["name"] for workload in workloads if workload["name"] not in saved]:
        sys.exit(f"{results.SAVED} has no results for: {'; '.join(missing)}")
    return [saved[workload["name"]] for workload in workloads]


def measure(workloads: list[dict[str, Any]], folder: Path, arguments: argparse.Namespace) -> list[Row]:
    if arguments.ours or arguments.narrow:
        rows = saved_rows(workloads)
    else:
        rows = [Row(workload["name"], workload["set"], []) for workload in workloads]
    with serving() as server:
        for workload, row in zip(workloads, rows, strict=True):
            start = time.monotonic()
            if arguments.ours:
                row.runs = [run for run in row.runs if run.column not in OURS]
            trial = Trial(workload, folder, server, row)
            trial.run(only_ours=arguments.ours, goes_on=arguments.narrow, patience=arguments.patience)
            if not arguments.ours:
                results.save(row)
            print(f"{report.progress(row)} (took {time.monotonic() - start:.0f} s)", file=sys.stderr)
    return rows


def main() -> None:
    arguments = parse_arguments()
    os.environ["ZARRKIT_BENCH_SEED"] = str(arguments.seed)
    described = json.loads(
        subprocess.run([OUR_RUNNER, "describe"], stdout=subprocess.PIPE, check=True).stdout
    )
    if arguments.publish:
        report.publish(saved_rows(described["workloads"]))
        return
    workloads = [
        workload
        for workload in described["workloads"]
        if any(name in workload["name"] for name in arguments.names or [""])
        and arguments.set in (None, workload["set"])
    ]
    if not workloads:
        sys.exit("no row has such a name")
    rows = measure(workloads, Path(described["folder"]), arguments)
    print(*(report.tables(chosen) for chosen in report.by_set(rows).values()), sep="\n\n")
    if len(workloads) == len(described["workloads"]) and not arguments.ours:
        report.publish(rows)


main()
