"""Random series of writes, reads, resizes and appends over random layouts."""

import math
import random
from collections.abc import Iterator
from typing import Any

from ..arrays import LITTLE, codec
from ..case import Case


def histories(count: int, seed: int) -> Iterator[Case]:
    return (history(Case(f"seed_{seed}_history_{nth}")) for nth in range(count))


def history(case: Case) -> Case:
    rng = case.rng
    settings, units = layout(rng)
    case.array(**settings)
    # Clearing what a shrink left behind would store empty chunks on zarr-python's side alone.
    may_shrink = not settings["write_empty_chunks"]
    for _ in range(rng.randint(2, 7)):
        shape = list(case.node.shape)
        axis = rng.randrange(len(units))
        action = rng.choice(["write", "write", "scalar", "erase", "read", "resize", "append"])
        if action == "append":
            case.append(units[axis] * rng.randint(1, 2) + -shape[axis] % units[axis], axis)
        elif action == "resize":
            smaller = rng.randint(1, shape[axis])
            larger = (shape[axis] // units[axis] + rng.randint(1, 3)) * units[axis]
            shape[axis] = smaller if may_shrink and rng.random() < 0.6 else larger
            case.resize(*shape)
        elif action == "read":
            case.read(selection(rng, shape))
        else:
            scalar = {
                "write": None,
                "scalar": "7" if settings["dtype"] == "string" else 7,
                "erase": case.node.fill_value,
            }
            case.write(selection(rng, shape), scalar[action])
    return case


def layout(rng: random.Random) -> tuple[dict[str, Any], list[int]]:
    """The settings, and for each axis what a new edge must be a multiple of."""
    rank = rng.randint(1, 3)
    dtype = rng.choice(["uint8", "int16", "float32", "float64", "string"])
    compressors = rng.choice([[], [codec("zstd")], [codec("gzip", level=1)], [codec("blosc", cname="lz4")]])
    kind = rng.choice(["plain", "v2", "sharded", "sharded", "nested", "wrapped"])
    settings: dict[str, Any] = {
        "dtype": dtype,
        "compressors": compressors,
        "write_empty_chunks": rng.random() < 0.2,
    }
    if dtype != "string" and rng.random() < 0.5:
        settings["fill"] = math.nan if dtype.startswith("float") else 3

    inner = [rng.randint(1, 4 - rank // 2) for _ in range(rank)]
    units = {
        "nested": [size * rng.randint(1, 2) for size in inner],
        "plain": [1] * rank,
        "v2": [1] * rank,
    }.get(kind, inner)
    is_rectilinear = kind != "v2" and rng.random() < 0.4
    grid: list[Any] = [unit * rng.randint(1, 3) for unit in units]
    shape = [rng.randint(1, 14 - 3 * rank) for _ in range(rank)]
    for axis in (axis for axis in range(rank) if is_rectilinear and rng.random() < 0.7):
        grid[axis] = [units[axis] * rng.randint(1, 2) for _ in range(rng.randint(1, 3))]
        shape[axis] = sum(grid[axis])
    settings |= {"shape": shape, "chunks": grid}

    if kind == "v2":
        settings |= {"format": 2, "order": rng.choice("CF")}
    elif kind == "wrapped":
        codecs = [codec("vlen-utf8") if dtype == "string" else LITTLE, *compressors]
        settings |= {
            "serializer": codec("sharding_indexed", chunk_shape=inner, codecs=codecs),
            "compressors": [codec("crc32c")],
        }
    elif rng.random() < 0.3:
        settings["filters"] = [codec("transpose", order=rng.sample(range(rank), rank))]
    if kind in ("sharded", "nested"):
        settings |= {"shards": grid, "chunks": inner, "index_location": rng.choice(["start", "end"])}
        settings["inner_order"] = rng.choice(["morton", "morton", "lexicographic", "colexicographic"])
    if kind == "nested":
        settings["inner_shards"] = [units]
    return settings, units


def selection(rng: random.Random, shape: list[int]) -> Any:
    def axis(length: int, lists: bool) -> str:
        start = rng.randrange(length)
        choices = [
            ":",
            f"{start}:{rng.randint(start + 1, length)}",
            f"{start}::{rng.randint(1, 3)}",
            str(start - length),
        ]
        if lists:
            choices[3:] = [
                str([rng.randrange(-length, length) for _ in range(3)]),
                str([at == start or rng.random() < 0.5 for at in range(length)]),
            ]
        return rng.choice(choices)

    kind = rng.choice(["basic", "basic", "basic", "orthogonal", "points", "mask"])
    if kind == "points":
        return {"points": [[rng.randrange(length) for length in shape] for _ in range(4)]}
    if kind == "mask" and math.prod(shape) < 100:
        return {"mask": [at == 0 or rng.random() < 0.3 for at in range(math.prod(shape))]}
    return ", ".join(axis(length, kind == "orthogonal") for length in shape)
