"""One timed run of an engine in Python. `src/job.rs` describes the exchange."""

import gc
import json
import re
import socket
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from .engines import ENGINES, Engine, Order, metadata

# A collection in a forked process would otherwise copy the pages of everything imported.
gc.freeze()


class Stopwatch:
    def __init__(self, channel: socket.socket) -> None:
        self.lines = channel.makefile("rw")

    def say(self, *words: object) -> None:
        print(*words, file=self.lines, flush=True)

    def timed[T](self, run: Callable[[], T], loop_for: float = 0) -> T:
        """Times one call, or the best in `loop_for` seconds."""
        self.say("ready")
        self.lines.readline()
        end = time.perf_counter() + loop_for
        times = []
        while True:
            began = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - began)
            if time.perf_counter() >= end:
                break
        self.say(min(times), *re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()))
        return result


def load(file: Path) -> Any:
    described = metadata(file.with_suffix(""))
    data_type = described.get("data_type") or described["dtype"]
    if data_type == "string":
        return np.array(file.read_text().splitlines(), np.dtypes.StringDType())
    return np.fromfile(file, data_type).reshape(described["shape"])


def digest(results: list[Any]) -> int:
    crc = 0
    for result in results:
        if result.dtype.kind == "T":
            crc = google_crc32c.extend(crc, ("\n".join(result.tolist()) + "\n").encode())
        else:
            crc = google_crc32c.extend(crc, np.ascontiguousarray(result))
    return crc


def keys(kind: str, argument: Any) -> list[Any]:
    match kind:
        case "read_all":
            return [...]
        case "read_each" | "read_batch":
            return [tuple(slice(axis["start"], axis["end"]) for axis in region) for region in argument]
        case "read_rows":
            return [np.array(rows) for rows in argument]
        case "read_points":
            return [tuple(np.array(argument).T)]
        case "read_strided":
            return [(slice(None, None, argument),) * 3]
    raise ValueError(f"{kind} is not a read")


def perform(engine: Engine, job: dict[str, Any], stopwatch: Stopwatch) -> list[Any]:
    """Returns the values to check. Whole writes have none, since another engine reads them back."""
    kind = job["work"]["kind"]
    argument = job["work"].get("argument")
    order: Order = "F" if job["fortran"] else "C"
    if kind == "write_one":
        engine.create_in_memory(Path(job["location"]))
        if argument:
            engine.write(np.s_[:32, :32, :32], np.full((32, 32, 32), argument, np.uint8))
        stopwatch.timed(lambda: engine.write((3, 4, 5), np.uint8(7)), loop_for=0.2)
        return [engine.read(np.s_[:8, :8, :8])]
    engine.open(job["location"])
    if kind in ("write", "overwrite"):
        values = np.asarray(load(Path(job["values"])), order=order if engine.writes_fortran_order else "C")
        stopwatch.timed(lambda: engine.write(..., values))
        return []
    selections = keys(kind, argument)
    if kind == "read_batch":
        return stopwatch.timed(lambda: engine.read_batch(selections))
    return stopwatch.timed(lambda: [engine.read(key, order) for key in selections])


def main(column: str, channel: socket.socket) -> None:
    warnings.filterwarnings("ignore", "Successfully reconstructed a store")
    stopwatch = Stopwatch(channel)
    job = json.loads(stopwatch.lines.readline())
    try:
        stopwatch.say(digest(perform(ENGINES[column, job["variant"]](), job, stopwatch)))
    except Exception as error:  # noqa: BLE001
        # Peers refuse many rows, so a line says enough.
        print(f"  {column}: {error!r:.200}", file=sys.stderr)
