"""bfloat16 and v3's bitround, on the models in `extensions.py`."""

from collections.abc import Iterator
from math import inf, nan
from typing import Any

from ..arrays import codec
from ..case import Case


def registry() -> Iterator[Case]:
    yield from bfloat16()
    yield from bitround()


def bfloat16() -> Iterator[Case]:
    layouts: dict[str, dict[str, Any]] = {
        "plain": {},
        "sharded": {"shards": [4, 4]},
        "blosc": {"compressors": [codec("blosc")]},
        "transposed": {"filters": [codec("transpose", order=[1, 0])], "compressors": []},
    }
    for layout, settings in layouts.items():
        case = Case(f"bfloat16_{layout}").array([5, 3], "bfloat16", chunks=[4, 2], **settings)
        yield case.write("1:").read("::2, [2, 0]")
    for name, fill in {"tenth": 0.1, "nan": nan, "minus_infinity": -inf}.items():
        yield Case(f"bfloat16_fill_{name}").array([7], "bfloat16", chunks=[3], fill=fill).write("1:5")
    extremes = [3.38e38, 1e-40, -0.0, inf, nan]
    yield Case("bfloat16_extremes").array([5], "bfloat16", compressors=[]).write("...", extremes)


def bitround() -> Iterator[Case]:
    def start(name: str, dtype: str, keepbits: int, **settings: Any) -> Case:
        filters = [codec("bitround", keepbits=keepbits)]
        return Case(f"bitround_{name}").array([8], dtype, filters=filters, compressors=[], **settings)

    kept_bits = {
        "float16": [3],
        "float32": [1, 10, 23],
        "float64": [20],
        "uint8": [1, 3],
        "uint32": [2],
        "int16": [4],
    }
    for dtype, counts in kept_bits.items():
        for count in counts:
            values = range(3, 99, 12) if dtype == "int16" else None
            yield start(f"{count}_of_{dtype}", dtype, count, chunks=[3]).write("...", values).read("2:7")
    ties = [1.125, 1.375, 1.625, 1.875, -1.125, -1.375, inf, -0.0]
    yield start("ties_of_floats", "float32", 2).write("...", ties)
    yield start("ties_of_integers", "uint16", 2).write("...", [5, 7, 10, 14, 20, 28, 3, 0])
    yield start("in_shards", "float32", 5, chunks=[2], shards=[4]).write("1:").write("3")
