"""Times a long write into one shard, alone and beside a process that keeps writing one of its cells."""

import sys
import time
from multiprocessing.synchronize import Event
from statistics import median

import numpy as np
import zarrkit

from .processes import FORKS

SIDE, RUNS = 512, 5
PAUSE = 0.02


def pester(location: str, has_begun: Event, has_to_end: Event) -> None:
    array = zarrkit.open_array(location, "r+")
    turn = 0
    while not has_to_end.wait(PAUSE):
        turn += 1
        array[0, 0, 0] = turn
        has_begun.set()
    if array[0, 0, 0] != turn:
        sys.exit("the last short write is lost")


def long_write(array: zarrkit.Array, start: int) -> float:
    times = []
    for run in range(RUNS):
        values = np.random.default_rng(run).integers(0, 64, (SIDE - start, SIDE, SIDE), dtype="u2")
        began = time.perf_counter()
        array[start:] = values
        times.append(time.perf_counter() - began)
        if not np.array_equal(array[start:], values):
            sys.exit("the long write is lost")
    return median(times)


def main(location: str) -> None:
    array = zarrkit.create_array(location, shape=(SIDE,) * 3, dtype="u2", chunks=64, shards=SIDE)
    array[...] = np.random.default_rng(RUNS).integers(0, 64, array.shape, dtype="u2")
    for start in (1, SIDE // 2):
        alone = long_write(array, start)
        has_begun, has_to_end = FORKS.Event(), FORKS.Event()
        other = FORKS.Process(target=pester, args=(location, has_begun, has_to_end), daemon=True)
        other.start()
        if not has_begun.wait(60):
            sys.exit("the other writer has not begun")
        beside = long_write(array, start)
        has_to_end.set()
        other.join()
        if other.exitcode:
            sys.exit(other.exitcode)
        print(f"[{start}:]: {alone:.2f} s alone, {beside:.2f} s beside it; {beside / alone:.2f}x", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
