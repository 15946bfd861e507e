"""What was measured, and the file that keeps it."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

ROOT = Path(__file__).parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
SAVED = TARGET / "bench-results.json"

PYTHON_PEERS = ["zarrs package", "zarrista", "TensorStore", "zarr-python"]
# Each of our columns, and those that it is compared with.
RIVALS = {"direct API": PYTHON_PEERS, "pipeline": ["zarrs package", "zarr-python"], "zarrkit": ["zarrs"]}


@dataclass
class Run:
    column: str
    variant: str
    seconds: float
    peak_kib: int = 0
    stored_bytes: int | None = None
    # Whether it was ended after `seconds`, unfinished.
    stopped: bool = False


@dataclass
class Row:
    name: str
    set: str
    target: float | None
    runs: list[Run]
    digest: int | None = None
    file_system: str = ""

    def best(self, *columns: str) -> Run | None:
        runs = (run for run in self.runs if run.column in columns)
        return min(runs, key=lambda run: (run.stopped, run.seconds), default=None)

    def speed_up(self, ours: str) -> float | None:
        run = self.best(ours)
        rival = self.best(*RIVALS[ours])
        return rival.seconds / run.seconds if run and rival else None

    def by_exactness(self) -> list["Row"]:
        """The row as it counts, and then with `exact_bytes` on if it counts with them off."""
        inexact = [run for run in self.runs if run.variant == "inexact"]
        if not inexact:
            return [self]
        peers = [run for run in self.runs if run.column not in RIVALS]
        others = [run for run in self.runs if run.variant != "inexact"]
        return [
            replace(self, name=f"{self.name}, exact bytes off", runs=inexact + peers),
            replace(self, name=f"{self.name}, exact bytes on", runs=others, target=None),
        ]


def load() -> dict[str, Row]:
    rows = json.loads(SAVED.read_text()) if SAVED.exists() else []
    return {row["name"]: Row(**row | {"runs": [Run(**run) for run in row["runs"]]}) for row in rows}


def save(row: Row) -> None:
    rows = load() | {row.name: row}
    unfinished = SAVED.with_suffix(".unfinished")
    unfinished.write_text(json.dumps([asdict(row) for row in rows.values()], indent=1))
    unfinished.replace(SAVED)
