"""Feeds a training loop and downsamples a volume, beside TensorStore and annbatch."""

import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore
import zarr
import zarrkit
from numpy.typing import NDArray

from .processes import FORKS, serving

RUNS = 3
AHEAD = 8
VARIABLES, STEPS, WINDOW = 20, 1460, 4
VOLUME, CROP = (384, 768, 768), 64
CELLS, GENES, BATCH, RUN_OF_ROWS = 65536, 20000, 4096, 32
# The requests under way and the MiB of cache, of which the best counts.
TENSORSTORE_SETTINGS = [(64, 0), (512, 0), (512, 256)]

type Job = Callable[[], Iterable[Iterable[NDArray[Any]]]]


def generate(folder: Path) -> None:
    import anndata
    import scipy.sparse
    from annbatch import write_sharded

    rng = np.random.default_rng(1)
    group = zarrkit.create_group(folder, overwrite=True)
    base = 250 + 40 * np.sin(np.linspace(0, np.pi, 64))[:, None]
    for number in range(VARIABLES):
        maps = (base + rng.normal(0, 2, (STEPS, 64, 128))).round(1).astype("f4")
        group.create_array(f"v{number}", data=maps, chunks=(1, 64, 128))
    cells = rng.integers(0, 200, [length // 24 for length in VOLUME], "u4")
    labels = cells.repeat(24, 0).repeat(24, 1).repeat(24, 2)
    group.create_array("labels", data=labels, chunks=(CROP,) * 3)
    image = (labels * 5).astype("u2") + rng.integers(0, 32, VOLUME, "u2")
    group.create_array("image", data=image, chunks=(CROP,) * 3)

    pointers = np.cumulative_sum(rng.integers(500, 1500, CELLS), include_initial=True)
    genes = [np.sort(rng.choice(GENES, count, replace=False)) for count in np.diff(pointers)]
    counts = rng.geometric(0.4, pointers[-1]).astype("f4")
    matrix = scipy.sparse.csr_matrix((counts, np.concatenate(genes), pointers), (CELLS, GENES))
    write_sharded(zarr.open_group(folder / "cells", mode="w"), anndata.AnnData(matrix))
    (folder / "complete").touch()


def keys(row: str, count: int) -> list[Any]:
    rng = np.random.default_rng(2)
    if row == "windows":
        return [np.s_[start : start + WINDOW] for start in rng.integers(STEPS - WINDOW, size=count).tolist()]
    corners = rng.integers(np.subtract(VOLUME, CROP), size=(count, 3)).tolist()
    return [tuple(slice(start, start + CROP) for start in corner) for corner in corners]


def with_zarrkit(row: str, location: str, count: int) -> Job:
    group = zarrkit.open_group(location)
    if row == "rows":
        return lambda: sparse_rows(group["cells/X"])
    if row == "mean":
        halved = group["image"].downsample(2)
        return lambda: [[halved[...]]]
    views: list[Any] = [group["image"], group["labels"]]
    if row == "windows":
        views = [zarrkit.stack([group[f"v{number}"] for number in range(VARIABLES)], 1)]
    return lambda: zarrkit.prefetch(([view.lazy[key] for view in views] for key in keys(row, count)), AHEAD)


def sparse_rows(group: zarrkit.Group) -> Iterator[list[NDArray[Any]]]:
    """As annbatch does: runs of rows from random places, which are then shuffled."""
    from scipy.sparse import csr_matrix

    rng = np.random.default_rng(2)
    pointers, arrays = group["indptr"][:], (group["data"], group["indices"])
    runs = rng.permutation(np.arange(CELLS).reshape(-1, RUN_OF_ROWS))

    def sample(rows: NDArray[Any]) -> tuple[Any, ...]:
        starts, stops = pointers[rows], pointers[rows + 1]
        own = np.cumulative_sum(stops - starts, include_initial=True)
        return *(array.ranges(starts, stops) for array in arrays), own

    batches = (sample(rng.permutation(rows)) for rows in runs.reshape(-1, BATCH))
    for parts in zarrkit.prefetch(batches, 2):
        matrix = csr_matrix(parts, (BATCH, GENES))
        yield [matrix.data, matrix.indices]


def with_annbatch(location: str) -> Job:
    import anndata
    from annbatch import Loader

    zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"})
    loader = Loader(
        batch_size=BATCH, chunk_size=RUN_OF_ROWS, preload_nchunks=BATCH // RUN_OF_ROWS, shuffle=True
    )
    loader = loader.add_datasets(
        [anndata.io.sparse_dataset(zarr.open_group(location, path="cells/X", mode="r"))]
    )
    return lambda: ([batch["X"].data, batch["X"].indices] for batch in loader)


def with_tensorstore(row: str, location: str, count: int, requests: int, cache_mib: int) -> Job:
    limits = {
        "s3_request_concurrency": {"limit": requests},
        "cache_pool": {"total_bytes_limit": cache_mib << 20},
    }
    context = tensorstore.Context({**limits, "aws_credentials": {"type": "environment"}})

    def array(name: str) -> Any:
        store: Any = f"file://{location}/{name}/"
        if "://" in location:
            server = {"endpoint": os.environ["AWS_ENDPOINT_URL"], "aws_region": os.environ["AWS_REGION"]}
            store = {"driver": "s3", "bucket": "bucket", "path": f"{name}/", **server}
        return tensorstore.open({"driver": "zarr3", "kvstore": store}, context=context).result()

    views = [array("image"), array("labels")]
    if row == "mean":
        halved = tensorstore.downsample(views[0], [2, 2, 2], "mean")
        return lambda: [[halved.read().result()]]
    if row == "windows":
        views = [tensorstore.stack([array(f"v{number}") for number in range(VARIABLES)], 1)]

    def samples() -> Iterator[list[Any]]:
        under_way = deque[list[Any]]()
        for key in keys(row, count):
            under_way.append([view[key].read() for view in views])
            if len(under_way) > AHEAD:
                yield [future.result() for future in under_way.popleft()]
        yield from ([future.result() for future in sample] for sample in under_way)

    return samples


def run(checks: bool, engine: Callable[..., Job], *arguments: Any) -> tuple[float, int]:
    """The seconds, and from a second pass a checksum that does not depend on the order."""
    warnings.simplefilter("ignore")
    import scipy.sparse  # noqa: F401 (so that no engine is timed while it imports that)

    job = engine(*arguments)
    # On a virtual machine the first touch of idle memory is slow, whoever makes it.
    np.ones(1 << 30, "u1")
    start = time.perf_counter()
    deque(job(), maxlen=0)
    seconds = time.perf_counter() - start
    samples = job() if checks else []
    return seconds, sum(int(values.sum(dtype="i8")) for sample in samples for values in sample)


def best(engine: Callable[..., Job], *arguments: Any) -> tuple[float, int]:
    results = []
    for nth in range(RUNS):
        with FORKS.Pool(1) as pool:
            results.append(pool.apply(run, (nth == 0, engine, *arguments)))
    return min(seconds for seconds, _ in results), results[0][1]


def main(root: Path, only: list[str]) -> None:
    folder, bucket = str(root / "bucket"), "s3://bucket"
    if not Path(folder, "complete").exists():
        generate(Path(folder))
    rows = {
        "Samples from 20 remote arrays": ("windows", bucket, 64),
        "Remote crops with their labels": ("crops", bucket, 100),
        "Samples from a local stack of 20 arrays": ("windows", folder, 300),
        "Mean of 2x2x2": ("mean", folder, 1),
        "Shuffled sparse rows": ("rows", folder, 1),
    }
    with serving(root):
        for name, job in rows.items():
            if only and job[0] not in only:
                continue
            ours, checksum = best(with_zarrkit, *job)
            if job[0] == "rows":
                peers = {"annbatch": best(with_annbatch, folder)}
            else:
                peers = {
                    f"TensorStore {it}": best(with_tensorstore, *job, *it) for it in TENSORSTORE_SETTINGS
                }
            if any(theirs != checksum for _, theirs in peers.values()):
                sys.exit(f"{name}: the engines disagree")
            times = "; ".join(f"{peer} {1000 * seconds:.0f} ms" for peer, (seconds, _) in peers.items())
            print(
                f"{name}: zarrkit {1000 * ours:.0f} ms; {times}; {min(peers.values())[0] / ours:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "views", sys.argv[2:])
