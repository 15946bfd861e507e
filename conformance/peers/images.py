"""A plain model of a pyramid, and what other programs make of ours."""

import itertools
from collections import Counter
from fractions import Fraction
from pathlib import Path
from typing import Any

import ngff_zarr
import numpy as np
import ome_zarr_models.v04
import ome_zarr_models.v05
import zarr
from numpy.typing import NDArray


def merged(cells: NDArray[Any], method: str) -> Any:
    values = cells.ravel().tolist()
    if method == "nearest":
        return values[0]
    if method == "mode":
        counts = Counter(values)
        return min(counts, key=lambda value: (-counts[value], value))
    if cells.dtype.kind == "f":
        return cells.mean(dtype="f8")
    return round(Fraction(sum(values), len(values)))


def halved(level: NDArray[Any], factors: list[int], method: str) -> NDArray[Any]:
    shape = [-(-length // factor) for length, factor in zip(level.shape, factors, strict=True)]
    result = np.empty(shape, level.dtype)
    for point in itertools.product(*map(range, shape)):
        box = tuple(slice(at * factor, (at + 1) * factor) for at, factor in zip(point, factors, strict=True))
        result[point] = merged(level[box], method)
    return result


def ome(path: str | Path) -> Any:
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def transformations(path: str | Path, kind: str) -> list[list[float]]:
    """The scale or the translation of each level."""
    found = []
    for dataset in ome(path)["multiscales"][0]["datasets"]:
        steps = {step["type"]: step[step["type"]] for step in dataset["coordinateTransformations"]}
        found.append(steps.get(kind, [0.0] * len(steps["scale"])))
    return found


def validate(path: str | Path, kind: str = "Image") -> None:
    group = zarr.open_group(path, mode="r")
    models = ome_zarr_models.v04 if group.metadata.zarr_format == 2 else ome_zarr_models.v05
    getattr(models, kind).from_zarr(group)


def levels(path: str | Path) -> list[NDArray[Any]]:
    """As ngff-zarr reads them, once ome-zarr-models has accepted the image."""
    validate(path, "ImageLabel" if "image-label" in ome(path) else "Image")
    return [np.asarray(image.data) for image in ngff_zarr.from_ngff_zarr(str(path)).images]


def assert_is_pyramid(path: str | Path, first: NDArray[Any], method: str = "mean") -> None:
    found, scales = levels(path), transformations(path, "scale")
    np.testing.assert_array_equal(found[0], first, strict=True)
    assert len(found) > 1
    for nth in range(1, len(found)):
        factors = [round(own / above) for own, above in zip(scales[nth], scales[nth - 1], strict=True)]
        expected = halved(found[nth - 1], factors, method)
        if first.dtype.kind == "f":
            np.testing.assert_allclose(found[nth], expected, rtol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(found[nth], expected, strict=True)
