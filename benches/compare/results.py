"""What was measured, and the file that keeps it."""

import json
import math
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import geometric_mean, stdev

from scipy.stats import t as student

ROOT = Path(__file__).parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
SAVED = TARGET / "bench-results.json"

PYTHON_PEERS = ["zarrs package", "zarrista", "TensorStore", "zarr-python"]
# Each of our columns, and those that it is compared with.
RIVALS = {"direct API": PYTHON_PEERS, "pipeline": ["zarrs package", "zarr-python"], "zarrkit": ["zarrs"]}
# Our variants that are not the default, and the peers' that sync. Each gets a line that counts in no mean.
BESIDE = {"inexact": "exact bytes off", "no_sync": "with no_sync", "synced": "peers that sync"}


@dataclass
class Run:
    column: str
    variant: str
    round: int
    seconds: float
    peak_kib: int = 0
    stored_bytes: int | None = None
    # Whether it was ended after `seconds`, unfinished.
    stopped: bool = False


@dataclass
class Row:
    name: str
    set: str
    runs: list[Run]
    digest: int | None = None
    file_system: str = ""
    counts: bool = True

    def runs_like(self, run: Run) -> list[Run]:
        return [other for other in self.runs if (other.column, other.variant) == (run.column, run.variant)]

    def ranking(self, *columns: str) -> list[Run]:
        """The first run of each variant, with the geometric mean of its times. The fastest comes first."""
        firsts = (run for run in self.runs if run.column in columns and run.round == 0)
        means = (
            replace(run, seconds=geometric_mean(r.seconds for r in self.runs_like(run))) for run in firsts
        )
        return sorted(means, key=lambda run: (run.stopped, run.seconds))

    def best(self, *columns: str) -> Run | None:
        return next(iter(self.ranking(*columns)), None)

    def ratios(self, ours: str, rivals: list[str]) -> list[float]:
        """The fastest rival's time over ours, in each round in which both ran."""
        run, rival = self.best(ours), self.best(*rivals)
        if not (run and rival):
            return []
        our_times = {run.round: run.seconds for run in self.runs_like(run)}
        return [run.seconds / our_times[run.round] for run in self.runs_like(rival) if run.round in our_times]

    def speed_up(self, ours: str) -> float | None:
        ratios = self.ratios(ours, RIVALS[ours])
        return geometric_mean(ratios) if ratios else None

    def margin(self, ours: str) -> float:
        """The speed-up is good to this fraction, with 95% confidence."""
        logs = [math.log(ratio) for ratio in self.ratios(ours, RIVALS[ours])]
        if len(logs) < 2:
            return math.inf
        return math.expm1(student.ppf(0.975, len(logs) - 1) * stdev(logs) / math.sqrt(len(logs)))

    def over_floor(self, ours: str) -> float | None:
        ratios = self.ratios(ours, ["floor"])
        return 1 / geometric_mean(ratios) if ratios else None

    def lines(self) -> list["Row"]:
        """The row at our default settings, and then with each variant that is shown beside it."""
        usual = [run for run in self.runs if run.variant not in BESIDE]
        ours = [run for run in usual if run.column in RIVALS]
        peers = [run for run in usual if run.column not in (*RIVALS, "floor")]
        lines = [replace(self, runs=usual)]
        for variant, label in BESIDE.items():
            if runs := [run for run in self.runs if run.variant == variant]:
                others = peers if runs[0].column in RIVALS else ours
                lines.append(replace(self, name=f"{self.name}, {label}", runs=runs + others, counts=False))
        return lines


def load() -> dict[str, Row]:
    rows = json.loads(SAVED.read_text()) if SAVED.exists() else []
    return {row["name"]: Row(**row | {"runs": [Run(**run) for run in row["runs"]]}) for row in rows}


def save(row: Row) -> None:
    rows = load() | {row.name: row}
    unfinished = SAVED.with_suffix(".unfinished")
    unfinished.write_text(json.dumps([asdict(row) for row in rows.values()], indent=1))
    unfinished.replace(SAVED)
