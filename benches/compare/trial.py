"""Runs the engines on one workload, and checks that they agree."""

import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from .processes import Failed, Server, started
from .results import BESIDE, PYTHON_PEERS, RIVALS, Row, Run

OURS = [*RIVALS, "floor"]
# How long a peer may take, in seconds, and how many times as long as the fastest peer before it.
PATIENCE = 20
FAR_BEHIND = 5
# How much slower than the fastest a peer may be and still get another try.
NEAR = 1.3
# A speed-up is timed until it is good to this fraction, and at least so many times.
MARGIN = 0.1
LEAST_ROUNDS = 3
METADATA = ("zarr.json", ".zarray", ".zattrs")


def variants(workload: dict[str, Any]) -> dict[str, list[str]]:
    """What to try for each column, the likeliest first. The best of a peer's variants counts."""
    if workload["alone"]:
        return {"direct API": ["default"], "floor": ["floor"], "zarrkit": ["default"]}
    kind = workload["work"]["kind"]
    remote = workload["remote"]
    chosen = {
        "direct API": ["default", "inexact"] if workload["inexact"] else ["default"],
        "floor": ["floor"],
        "zarrkit": ["default"],
        "zarrs": ["plain"],
        "TensorStore": ["no pool"],
        "zarrista": ["async" if remote else "default"],
        "pipeline": ["default"],
        "zarrs package": ["default"],
        "zarr-python": ["fused"],
    }
    if kind in ("read_each", "read_batch", "read_rows", "write_one"):
        chosen["TensorStore"] = ["256 MiB", "4 MiB", "no pool"]
    elif kind.startswith("read"):
        chosen["TensorStore"] = ["no pool", "256 MiB"]
    if kind in ("read_each", "read_batch", "read_rows"):
        chosen["zarrs"] = ["tuned", "cached", "plain"]
    elif kind in ("read_all", "write_one"):
        chosen["zarrs"] = ["tuned", "plain"]
    if kind == "read_each" and workload["array"] == "small":
        chosen["zarrista"] = ["by chunk", "default"]
    if kind.startswith("read") and remote:
        chosen["zarr-python"] = ["fused", "default"]
    if kind == "overwrite":
        chosen["direct API"] = ["default", "no_sync"]
        chosen["TensorStore"] = ["no pool", "synced"]
    if kind == "write_one":
        chosen["direct API"] = chosen["floor"] = []
    if workload["set"] == "varied":
        chosen |= {"direct API": ["default"], "zarrkit": [], "zarrs": [], "pipeline": []}
    return chosen


def chunk_files(array: Path) -> list[Path]:
    return [folder / name for folder, _, names in array.walk() for name in names if name not in METADATA]


def drop_from_page_cache(files: list[Path]) -> None:
    for path in files:
        with path.open("rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def file_digest(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = google_crc32c.extend(crc, block)
    return crc


def file_system_of(folder: Path) -> str:
    return subprocess.check_output(["df", "--output=fstype", folder], text=True).split()[-1]


class Trial:
    def __init__(self, workload: dict[str, Any], folder: Path, server: Server, row: Row) -> None:
        self.workload = workload
        self.server = server
        self.row = row
        self.kind = workload["work"]["kind"]
        self.writes_all = self.kind in ("write", "overwrite")
        self.source = folder / workload["array"]
        self.values = self.source.with_suffix(".values")
        self.stored = chunk_files(self.source)
        self.scratch = folder / "scratch"
        self.memory_needed = min(1 << 30, (128 << 20) + 2 * workload["bytes"])

    def run(self, *, only_ours: bool, goes_on: bool, patience: float) -> None:
        """Adds runs to the row. Engines take turns, since the machine's speed drifts."""
        first = 1 + max(run.round for run in self.row.runs) if goes_on else 1
        if goes_on and not self._contenders(first, is_late=False):
            return
        self._prepare()
        self.row.file_system = file_system_of(self.scratch.parent)
        entrants = [
            (column, variant)
            for column, names in variants(self.workload).items()
            for variant in names
            if column in OURS or not only_ours
        ]
        if not goes_on:
            for column, variant in entrants:
                self._measure(column, variant, 0)
        end = time.monotonic() + patience
        for done in itertools.count(first):
            wanted = self._contenders(done, is_late=time.monotonic() > end)
            if not wanted:
                break
            # Nobody always runs first.
            for entrant in entrants[:: -1 if done % 2 else 1]:
                if entrant in wanted:
                    self._measure(*entrant, done)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _contenders(self, done: int, *, is_late: bool) -> set[tuple[str, str]]:
        """Who runs in the next round. The speed-up that counts gets most of the time."""
        runs = []
        is_early = done < LEAST_ROUNDS
        for line in self.row.lines():
            for ours, rivals in RIVALS.items():
                peers = line.ranking(*rivals)
                counts = ours == "direct API" and line.counts
                is_unsure = counts and bool(peers) and line.margin(ours) > MARGIN
                if line.best(ours) and ((is_early and counts) or ((is_early or is_unsure) and not is_late)):
                    # One unlucky run does not put a peer out, but three do.
                    near = NEAR if is_early else 1 + MARGIN
                    runs += [run for run in peers if run.seconds <= near * peers[0].seconds]
                    runs += line.ranking(ours, *["floor"] * (counts and is_early))
        return {(run.column, run.variant) for run in runs if not run.stopped}

    def _prepare(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        if self.kind == "overwrite":
            shutil.copytree(self.source, self.scratch)
        if self.writes_all:
            self._agree("the source", file_digest(self.values))

    def _patience(self, column: str, variant: str, round: int) -> float | None:
        """A first run is stopped once another variant of its column has beaten it, or a peer by far."""
        if column in OURS or variant in BESIDE or round > 0:
            return None
        limits: list[float] = [PATIENCE]
        if best := self.row.best(column):
            limits.append(NEAR * best.seconds + 0.2)
        if column in PYTHON_PEERS and (best := self.row.best(*PYTHON_PEERS)):
            limits.append(FAR_BEHIND * best.seconds + 1)
        return min(limits)

    def _location(self) -> str:
        if self.workload["remote"]:
            name = self.source.name
            return self.server.empty_twin(name) if self.writes_all else f"{self.server.url}/{name}"
        if self.kind == "write":
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir()
            for name in METADATA:
                if (self.source / name).exists():
                    shutil.copy(self.source / name, self.scratch)
        return str(self.scratch if self.writes_all else self.source)

    def _settle(self) -> None:
        # The engine before this one must not leave the disk busy, and dirty pages cannot be dropped.
        os.sync()
        if self.workload["cold"]:
            drop_from_page_cache(self.stored)
        elif self.kind.startswith("read") and not self.workload["remote"]:
            # A virtual machine may take back idle pages within seconds.
            for path in self.stored:
                path.read_bytes()
        # A virtual machine's first touch of memory that has lain idle is several times slower.
        np.ones(self.memory_needed, np.uint8)

    def _job(self, variant: str, location: str) -> dict[str, Any]:
        job = {"variant": variant, "location": location, "values": str(self.values)}
        return job | {"fortran": self.workload["fortran"], "work": self.workload["work"]}

    def _measure(self, column: str, variant: str, round: int) -> None:
        check = round == 0
        location = self._location()
        patience = self._patience(column, variant, round)
        before = self._modification_times()
        try:
            with started(column, self._job(variant, location)) as process:
                self._settle()
                process.tell("start")
                seconds, peak_kib = process.answer(patience).split()
                if check and not self.writes_all and column != "floor":
                    self._agree(column, int(process.answer()))
        except TimeoutError:
            self.row.runs.append(Run(column, variant, round, patience or 0, stopped=True))
            return
        except Failed:
            if column in OURS:
                sys.exit(f"{column} failed on {self.row.name}")
            return
        run = Run(column, variant, round, float(seconds), int(peak_kib))
        self.row.runs.append(run)
        if not (check and self.writes_all):
            return
        # An overwrite that did nothing would still read back well.
        if before & self._modification_times():
            sys.exit(f"{column} left chunks unwritten on {self.row.name}")
        self._agree(column, self._read_back(location, by="zarrs" if column in OURS else "zarrkit"))
        if not self.workload["remote"]:
            run.stored_bytes = sum(path.stat().st_size for path in chunk_files(self.scratch))

    def _modification_times(self) -> set[tuple[Path, int]]:
        if self.kind != "overwrite":
            return set()
        paths = (self.scratch / path.relative_to(self.source) for path in self.stored)
        return {(path, path.stat().st_mtime_ns) for path in paths}

    def _read_back(self, location: str, by: str) -> int:
        job = self._job("default", location.replace("s3:/", self.server.url))
        with started(by, job | {"fortran": False, "work": {"kind": "read_all"}}) as process:
            process.tell("start")
            process.answer()
            return int(process.answer())

    def _agree(self, who: str, digest: int) -> None:
        if self.row.digest not in (None, digest):
            sys.exit(f"on {self.row.name}, {who} has other values than those before it")
        self.row.digest = digest
