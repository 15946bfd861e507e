"""Runs every engine on every workload, each in a process of its own, and checks that they agree."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from .report import PEERS, Measurement, Row, publish, python_table, table

BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target")) / "release"
PYTHON = [sys.executable, "-m", "compare.peers"]


def engines(workload: dict[str, Any]) -> dict[str, list[list[str]]]:
    """The commands for each column. The best of a peer's variants counts."""
    ours, zarrs, kind = str(BINARIES / "ours"), str(BINARIES / "zarrs"), workload["kind"]
    commands = {"zarrkit": [[ours, "default"]]}
    if workload["target"] is None:
        return commands
    if kind == "overwrite" and workload["remote"]:
        # The HTTP store of zarrs cannot write, and its Python package has one for S3.
        commands["zarrs"] = [[*PYTHON, "zarr-on-zarrs"]]
    elif kind not in ("read_points", "read_strided"):
        commands["zarrs"] = [[zarrs, "plain"], *([[zarrs, "tuned"]] if kind.startswith("read") else [])]
    if workload["array"] != "monthly":
        commands["TensorStore"] = [[*PYTHON, "tensorstore"], [*PYTHON, "tensorstore-cached"]]
    commands["zarr-python"] = [[*PYTHON, "zarr-fused"]]
    if workload["remote"] and kind.startswith("read"):
        commands["zarr-python"].append([*PYTHON, "zarr"])
    if kind == "read_all" and not workload["remote"]:
        commands["floor"] = [[ours, "floor"]]
    commands["pipeline"] = [[*PYTHON, "zarr-on-zarrkit"]]
    # The direct API has no store in memory, and the zarrs package would hand the others back.
    if kind != "write_one":
        commands["direct API"] = [[*PYTHON, "zarrkit"]]
    if kind not in ("write_one", "read_points", "read_strided") and workload["array"] != "monthly":
        commands["zarrs package"] = [[*PYTHON, "zarr-on-zarrs"]]
    return commands


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        self.url = self._answers.readline().strip()

    def empty_twin(self, array: str) -> str:
        print(array, file=self._requests, flush=True)
        return self._answers.readline().strip()

    def environment(self) -> dict[str, str]:
        """Every engine signs its requests, and none looks for credentials elsewhere."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        return inherited | {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "benchmark",
            "AWS_SECRET_ACCESS_KEY": "benchmark",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def measure(
    command: list[str], nth: int, workload: dict[str, Any], folder: Path, server: Server
) -> Measurement:
    location = f"{server.url if workload['remote'] else folder}/{workload['array']}"
    if workload["kind"] == "overwrite" and workload["remote"]:
        location = server.empty_twin(workload["array"])
    elif workload["kind"] == "overwrite":
        shutil.rmtree(folder / "scratch", ignore_errors=True)
        (folder / "scratch").mkdir()
        shutil.copy(Path(location) / "zarr.json", folder / "scratch")
        location = str(folder / "scratch")
        # The engine before this one must not leave the disk busy.
        os.sync()
    described = json.dumps(workload | {"source": str(folder / workload["array"])})
    done = subprocess.run(
        [*command, str(nth), location],
        input=described,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        env=server.environment(),
    )
    return Measurement(**json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run only the workloads with this in their name")
    parser.add_argument("--skip", action="append", default=[], help="leave out this column")
    arguments = parser.parse_args()
    described = json.loads(subprocess.run([BINARIES / "ours"], stdout=subprocess.PIPE, check=True).stdout)
    rows = []
    with subprocess.Popen(
        [BINARIES / "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        server = Server(process)
        folder = Path(described["folder"])
        for nth, workload in enumerate(described["workloads"]):
            if arguments.only not in workload["name"]:
                continue
            chosen = {
                name: commands for name, commands in engines(workload).items() if name not in arguments.skip
            }
            runs = {
                name: [measure(command, nth, workload, folder, server) for command in commands]
                for name, commands in chosen.items()
            }
            # The machine's speed drifts, so those that decide a ratio run again, a little later.
            bar = 1.5 * min((run.seconds for name in PEERS for run in runs.get(name, [])), default=0)
            for name, commands in chosen.items():
                for command, first in zip(commands, runs[name][:], strict=True):
                    if name in ("zarrkit", "direct API") or (name in PEERS and first.seconds < bar):
                        runs[name].append(measure(command, nth, workload, folder, server))
            digests = {
                (name, run.crc32) for name, variants in runs.items() for run in variants if name != "floor"
            }
            if len({digest for _, digest in digests}) != 1:
                sys.exit(f"the engines disagree on {workload['name']}: {digests}")
            best = {name: min(variants, key=lambda run: run.seconds) for name, variants in runs.items()}
            rows.append(Row(workload["name"], workload["target"], best))
            print(table(rows).splitlines()[-1], file=sys.stderr)
    print(table(rows), python_table(rows), sep="\n\n")
    if not arguments.only and not arguments.skip:
        publish(rows)


main()
