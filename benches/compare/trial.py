"""Runs the engines on one workload, and checks that they agree."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from .processes import Failed, Server, started
from .results import RIVALS, Row, Run

OURS = [*RIVALS, "floor"]
# How long a peer may take, in seconds.
PATIENCE = 20
# How much slower than the fastest an engine may be and still get another try.
NEAR = 1.3
METADATA = ("zarr.json", ".zarray", ".zattrs")


def variants(workload: dict[str, Any]) -> dict[str, list[str]]:
    """What to try for each column, the likeliest first. The best of a peer's variants counts."""
    if workload["target"] is None:
        return {"zarrkit": ["default"], "direct API": ["default"]}
    kind = workload["work"]["kind"]
    remote = workload["remote"]
    ours = ["inexact", "default"] if workload["inexact"] else ["default"]
    chosen = {
        "direct API": [] if kind == "write_one" else ours,
        "TensorStore": ["no pool"],
        "zarrkit": ours,
        "zarrs": ["plain"],
        "zarrista": ["async" if remote else "default"],
        "pipeline": ours,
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
    if kind == "read_all" and workload["set"] == "first" and not remote:
        chosen["floor"] = ["floor"]
    return chosen


def chunk_files(array: Path) -> list[Path]:
    return [folder / name for folder, _, names in array.walk() for name in names if name not in METADATA]


def drop_from_page_cache(array: Path) -> None:
    for path in chunk_files(array):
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
        self.scratch = folder / "scratch"

    def run(self, *, only_ours: bool, rounds: int) -> None:
        """Adds runs to the row. Engines take turns, since the machine's speed drifts."""
        self._prepare()
        self.row.file_system = file_system_of(self.scratch.parent)
        entrants = [
            (column, variant)
            for column, names in variants(self.workload).items()
            for variant in names
            if column in OURS or not only_ours
        ]
        for column, variant in entrants:
            self._measure(column, variant, check=column != "floor")
        for done in range(1, rounds):
            for column, variant in entrants:
                if self._deserves_another(column, variant, done):
                    self._measure(column, variant, check=False)
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _prepare(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        if self.kind == "overwrite":
            shutil.copytree(self.source, self.scratch)
        if self.writes_all:
            self._agree("the source", file_digest(self.values))
        elif not self.workload["cold"]:
            for path in chunk_files(self.source):
                path.read_bytes()

    def _deserves_another(self, column: str, variant: str, done: int) -> bool:
        runs = [run for run in self.row.runs if (run.column, run.variant) == (column, variant)]
        seconds = min((run.seconds for run in runs if not run.stopped), default=None)
        # A long run averages out its own noise.
        if seconds is None or seconds > (5 if done == 1 else 1.5):
            return False
        if column in OURS:
            return True
        fastest = [self.row.best(*peers) for peers in RIVALS.values() if column in peers]
        return any(run and seconds <= NEAR * run.seconds for run in fastest)

    def _patience(self, column: str) -> float | None:
        """A variant is stopped once another of its column has clearly beaten it."""
        if column in OURS:
            return None
        best = self.row.best(column)
        return min(PATIENCE, NEAR * best.seconds + 0.5) if best else PATIENCE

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
            drop_from_page_cache(self.source)
        # A virtual machine's first touch of memory that has lain idle is several times slower.
        np.ones((256 if self.source.name in ("small", "seed") else 1024) << 20, np.uint8)

    def _job(self, variant: str, location: str) -> dict[str, Any]:
        job = {"variant": variant, "location": location, "values": str(self.values)}
        return job | {"fortran": self.workload["fortran"], "work": self.workload["work"]}

    def _measure(self, column: str, variant: str, *, check: bool) -> None:
        location = self._location()
        patience = self._patience(column)
        before = self._modification_times()
        try:
            with started(column, self._job(variant, location)) as process:
                self._settle()
                process.tell("start")
                seconds, peak_kib = process.answer(patience).split()
                if check and not self.writes_all:
                    self._agree(column, int(process.answer()))
        except TimeoutError:
            self.row.runs.append(Run(column, variant, patience or 0, stopped=True))
            return
        except Failed:
            if column in OURS:
                sys.exit(f"{column} failed on {self.row.name}")
            return
        run = Run(column, variant, float(seconds), int(peak_kib))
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
        paths = (self.scratch / path.relative_to(self.source) for path in chunk_files(self.source))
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
