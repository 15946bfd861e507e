"""Seeded files, as netCDF-C and h5py write them."""

import h5py
import netCDF4
import numpy as np

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]
CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8", "S1"]
WIDER_TYPES = ["u1", "u2", "u4", "i8", "u8"]
WORDS = np.array(["", "a", "Zürich", "north wind", "x" * 300], object)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def values(rng, dtype, shape):
    """They compress well, since netCDF-C's Blosc filter fails on what does not."""
    if dtype is str:
        return np.asarray(WORDS[rng.integers(len(WORDS), size=shape)], object)
    if np.dtype(dtype).kind == "S":
        return np.asarray(np.array([b"a", b"b", b" ", b""], dtype)[rng.integers(4, size=shape)], dtype)
    return np.asarray(rng.integers(0, 100, shape) / (4 if np.dtype(dtype).kind == "f" else 1)).astype(dtype)


def _attributes(rng, node, types):
    # Over eight go in a heap, and long ones leave gaps in a header that later ones fill.
    for nth in rng.permutation(pick(rng, [0, 2, 7, 20])):
        dtype = pick(rng, types)
        if dtype is str:
            node.setncattr_string(f"a{nth}", list(values(rng, str, rng.integers(1, 4))))
        elif dtype == "S1":
            node.setncattr(f"a{nth}", pick(rng, WORDS))
        else:
            node.setncattr(f"a{nth}", values(rng, dtype, pick(rng, [1, 1, 3, 40])))


def _storage(rng, dtype, lengths):
    endian = pick(rng, ["little", "big"]) if dtype not in (str, "S1") else "native"
    if not lengths or dtype is str or rng.random() < 0.3:
        return {"endian": endian}
    return {
        "endian": endian,
        "chunksizes": [int(rng.integers(1, length + 1)) for length in lengths],
        "compression": pick(rng, [None, "zlib", "zlib", "zstd", "bzip2"]),
        "shuffle": rng.random() < 0.6,
        "fletcher32": rng.random() < 0.3,
    }


def _variable(rng, group, name, dims, lengths, types):
    dtype = pick(rng, [kind for kind in types if dims != [name] or kind != "S1"])
    is_hdf5 = group.data_model.startswith("NETCDF4")
    settings = _storage(rng, dtype, [lengths[dim] for dim in dims]) if is_hdf5 else {}
    if dtype is not str and rng.random() < 0.5:
        settings["fill_value"] = b"-" if dtype == "S1" else pick(rng, [7, np.nan if dtype[0] == "f" else 99])
    order = {"big": ">", "little": "<"}.get(settings.get("endian"), "")
    variable = group.createVariable(name, dtype if dtype is str else order + dtype, dims, **settings)
    variable.set_auto_maskandscale(False)
    _attributes(rng, variable, types)
    if dtype in ("i1", "i2", "i4") and rng.random() < 0.5:
        real = pick(rng, [np.float32, np.float64])
        variable.scale_factor = real(0.1)
        if rng.random() < 0.7:
            variable.add_offset = real(273.15)
    elif dtype in ("i2", "f8") and dims == [name] == ["time"] and rng.random() < 0.5:
        variable.units = "hours since 2000-01-01"
        variable[:] = np.arange(lengths["time"])
        return
    if rng.random() < 0.9:
        # A part leaves chunks absent, and the variable shorter than an unlimited dimension.
        shape = [
            lengths[dim] if rng.random() < 0.6 else int(rng.integers(1, lengths[dim] + 1)) for dim in dims
        ]
        data = values(rng, dtype, shape)
        variable[tuple(map(slice, shape)) or ...] = data if dims else data[()]


def _group(rng, group, lengths, depth):
    model = group.data_model
    types = CLASSIC_TYPES + WIDER_TYPES * (model in FORMATS[2::2]) + [str] * (model == "NETCDF4")
    own = ["time", "y", "x"] if depth == 0 else [f"level{depth}"]
    lengths = lengths | {dim: int(rng.integers(1, 12)) for dim in own}
    for dim in own:
        is_unlimited = rng.random() < (0.7 if dim == "time" else 0.12 * (model == "NETCDF4"))
        group.createDimension(dim, None if is_unlimited else lengths[dim])
    _attributes(rng, group, types)
    for name in rng.permutation(own + [f"v{nth}" for nth in range(pick(rng, [1, 4, 10]))]).tolist():
        dims = [dim for dim in lengths if rng.random() < 0.6]
        if name not in own:
            _variable(rng, group, name, dims, lengths, types)
        elif rng.random() < 0.7:
            _variable(rng, group, name, [name] if rng.random() < 0.8 or not dims else dims, lengths, types)
    for nth in range(rng.integers(3) if model == "NETCDF4" and depth < 2 else 0):
        _group(rng, group.createGroup(f"g{nth}"), lengths, depth + 1)


def write_netcdf(path, seed):
    with netCDF4.Dataset(path, "w", format=FORMATS[min(seed % 7, 4)]) as root:
        _group(np.random.default_rng(seed), root, {}, 0)


def _dataset(rng, group, name):
    shape = tuple(int(length) for length in rng.integers(1, 30, rng.integers(4)))
    dtype = pick(rng, ["<i2", ">i4", ">u8", "<f4", ">f8", "u1", "S1", "S5", str])
    settings = {}
    if shape and rng.random() < 0.8:
        # The limits decide which of HDF5's six indexes the chunks get.
        settings["maxshape"] = [pick(rng, [length, length, length + 9, None]) for length in shape]
        settings["maxshape"] = tuple(settings["maxshape"])
        settings["chunks"] = (
            shape if rng.random() < 0.2 else tuple(int(rng.integers(1, n + 1)) for n in shape)
        )
        if dtype is not str:
            settings["compression"] = pick(rng, [None, "gzip"])
            settings["shuffle"], settings["fletcher32"] = (rng.random(2) < 0.4).tolist()
    if rng.random() < 0.2:
        settings["dcpl"] = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        settings["dcpl"].set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        if "chunks" not in settings and np.prod(shape) < 1000:
            settings["dcpl"].set_layout(h5py.h5d.COMPACT)
    if dtype not in (str, "S1", "S5") and rng.random() < 0.5:
        settings["fillvalue"] = 42
    dataset = group.create_dataset(name, shape, h5py.string_dtype() if dtype is str else dtype, **settings)
    # With no fill value, HDF5 leaves any bytes in the rest of a dataset that has no chunks.
    is_whole = not (dataset.chunks or "fillvalue" in settings)
    part = [length if rng.random() < 0.7 or is_whole else int(rng.integers(length + 1)) for length in shape]
    dataset[tuple(map(slice, part))] = values(rng, dtype, part)[()]
    if dataset.chunks and dtype not in (str, "S5") and rng.random() < 0.3:
        plain = values(rng, dtype, dataset.chunks).tobytes()
        first = (0,) * len(shape)
        # HDF5 keeps the old mask of a chunk whose size stays.
        if dataset.id.get_chunk_info_by_coord(first).size != len(plain):
            dataset.id.write_direct_chunk(first, plain, filter_mask=2 ** _filters(dataset) - 1)
    for nth in rng.permutation(pick(rng, [0, 3, 12])):
        dataset.attrs[f"a{nth}"] = pick(
            rng, ["text", np.bytes_("fixed"), np.float32(0.1), np.arange(3, dtype=">i2")]
        )


def _filters(dataset):
    return dataset.id.get_create_plist().get_nfilters()


def write_hdf5(path, seed):
    rng = np.random.default_rng(seed)
    settings = {
        "libver": pick(rng, ["earliest", "v108", "v110", "latest"]),
        "track_order": rng.random() < 0.5,
        "userblock_size": pick(rng, [0, 0, 512, 32768]),
    }
    with h5py.File(path, "w", **settings) as root:
        for group in [root, root.create_group("inner")]:
            for nth in rng.permutation(pick(rng, [2, 10])):
                _dataset(rng, group, f"v{nth}")
