"""Pyramids and OME-Zarr in the command, beside a model, ome-zarr-models and ngff-zarr."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import ngff_zarr
import numpy as np
import pytest
import xarray as xr
import zarr
from images import assert_is_pyramid, levels, ome, transformations, validate
from PIL import Image

CORPUS = os.environ.get("ZARRKIT_CORPUS", "")
needs_corpus = pytest.mark.skipif(CORPUS == "none", reason="ZARRKIT_CORPUS is none")


def source(shape, dtype="u2", most=None, name="a", **layout):
    rng = np.random.default_rng(1)
    if np.dtype(dtype).kind == "f":
        values = rng.normal(100, 30, shape).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(0 if most else limits.min, most or limits.max, shape, dtype, endpoint=True)
    zarr.create_array(name, data=values, **layout)
    return values


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_means_neither_overflow_nor_lose_an_odd_edge(zarrkit, dtype):
    values = source((2, 5, 11, 13), dtype, chunks=(1, 2, 3, 5))
    zarrkit("pyramid", "a", "b", "--axes", "c,z,y,x", "--levels", 5)
    assert_is_pyramid("b", values)
    assert levels("b")[-1].shape == (2, 1, 1, 1)


@pytest.mark.parametrize(
    "options",
    [
        "--zarr-format 2",
        "--chunks 2,4,4 --shards 4,16,8",
        "--chunks y=7,x=3 --compressor blosc:cname=lz4",
        "--method nearest",
        "--method mode",
    ],
)
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_levels_do_not_depend_on_the_layout(zarrkit, zarr_format, options):
    values = source((9, 37, 50), most=3, chunks=(1, 37, 50), zarr_format=zarr_format)
    zarrkit("pyramid", "a", "b", "--axes", "zyx", "--levels", 4, *options.split())
    assert_is_pyramid("b", values, options.split()[1] if "method" in options else "mean")
    assert zarrkit("verify", "b") == b"no damage\n"


@pytest.mark.parametrize("layout", ["--chunks 4,16,16", "--chunks 2,4,4 --shards 8,16,16"])
def test_little_memory_gives_the_same_bytes_or_overwrites_nothing(zarrkit, layout):
    source((17, 70, 90), chunks=(1, 35, 90))
    pyramid = f"pyramid a b --axes zyx --levels 4 --threads 2 --overwrite {layout}".split()
    zarrkit(*pyramid)
    shutil.copytree("b", "expected")
    outcomes = []
    for kib in (8, 24, 32, 38, 39, 64, 200):
        done = zarrkit.run(*pyramid, "--memory", f"{kib}KiB")
        outcomes.append(done.returncode)
        assert done.returncode == 0 or b"these levels need" in done.stderr
        zarrkit("diff", "--bytes", "b", "expected")
    assert (outcomes[0], outcomes[-3:]) == (1, [0, 0, 0])


def test_coarse_z_waits_and_cells_keep_their_place(zarrkit):
    values = source((2, 8, 16, 16), dimension_names=["t", "z", "y", "x"])
    zarrkit(
        *[
            "pyramid",
            "a",
            "b",
            "--scale",
            "t=30,z=2,y=0.5,x=0.5",
            "--unit",
            "µm",
            "--time-unit",
            "s",
            "--levels",
            "4",
        ]
    )
    assert_is_pyramid("b", values)
    assert transformations("b", "scale") == [[30, 2, 0.5, 0.5], [30, 2, 1, 1], [30, 2, 2, 2], [30, 4, 4, 4]]
    assert transformations("b", "translation")[1:] == [
        [0, 0, 0.25, 0.25],
        [0, 0, 0.75, 0.75],
        [0, 1, 1.75, 1.75],
    ]
    assert [axis["unit"] for axis in ome("b")["multiscales"][0]["axes"]] == ["second", *["micrometer"] * 3]


def test_colours_that_come_last_are_moved_to_the_front(zarrkit):
    values = source((21, 30, 3), "u1", chunks=(8, 8, 3))
    zarrkit("pyramid", "a", "b", "--axes", "YXC", "--channels", "red, green,blue")
    assert_is_pyramid("b", values.transpose(2, 0, 1))
    colors = {channel["label"]: channel["color"] for channel in ome("b")["omero"]["channels"]}
    assert colors == {"red": "FF0000", "green": "00FF00", "blue": "0000FF"}


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_an_image_of_ngff_zarr_keeps_its_meaning(zarrkit, version):
    values = source((2, 20, 30))
    image = ngff_zarr.to_ngff_image(
        values,
        dims=["c", "y", "x"],
        scale={"y": 0.5, "x": 0.25},
        translation={"y": 10.0, "x": -4.0},
        axes_units={"y": "nanometer", "x": "nanometer"},
    )
    theirs = ngff_zarr.to_multiscales(image, [2], method=ngff_zarr.Methods.DASK_BIN_SHRINK)
    ngff_zarr.to_ngff_zarr("theirs.zarr", theirs, version=version)
    zarrkit("pyramid", "theirs.zarr", "b", "--levels", 3)
    assert_is_pyramid("b", values)
    assert transformations("b", "scale")[2] == [1, 2, 1]
    assert transformations("b", "translation")[2] == [0, 10.75, -3.625]
    assert ome("b")["multiscales"][0]["axes"][2]["unit"] == "nanometer"

    zarrkit("copy", "theirs.zarr", "c", "--zarr-format", 3 if version == "0.4" else 2)
    np.testing.assert_equal(levels("c"), levels("theirs.zarr"))


@pytest.fixture(params=[2, 3])
def labelled(zarrkit, request):
    """The image `b`, and the values of its labels."""
    source((2, 4, 19, 22))
    objects = source((4, 19, 22), "u4", most=3, name="objects")
    options = "--axes czyx --scale 2,1,1 --unit um --levels 3 --channels DAPI,GFP"
    zarrkit("pyramid", "a", "b", "--zarr-format", request.param, *options.split())
    zarrkit("pyramid", "objects", "b/labels/nuclei")
    return objects


def test_labels_follow_their_image_and_never_take_the_mean(zarrkit, labelled):
    assert "mean of labels" in zarrkit.fails(*["pyramid", "objects", "b/labels/other", "--method", "mean"])
    zarrkit("pyramid", "b", "c", "--levels", 4)
    for image in "bc":
        validate(image)
        assert_is_pyramid(f"{image}/labels/nuclei", labelled, "mode")
        assert ome(f"{image}/labels")["labels"] == ["nuclei"]
        scales = [scale[1:] for scale in transformations(image, "scale")]
        assert transformations(f"{image}/labels/nuclei", "scale") == scales


def test_labels_go_where_their_image_goes(zarrkit, labelled):
    zarrkit(*["pyramid", "b", "c", "--scale", "8", "--unit", "nm", "--axes", "c,z,x,y"])
    assert transformations("c/labels/nuclei", "scale")[0] == [8, 8, 8]
    assert ome("c/labels/nuclei")["multiscales"][0]["axes"] == ome("c")["multiscales"][0]["axes"][1:]


def test_a_destination_within_an_image_does_not_spoil_it(zarrkit, labelled):
    for place, message in [("labels", "one name"), ("labels/a/b", "one name"), ("1", "an image's level")]:
        assert message in zarrkit.fails("pyramid", "objects", f"b/{place}", "--axes", "zyx", "--overwrite")
    zarr.consolidate_metadata("b")
    for name in ("nuclei", "cells"):
        zarrkit("pyramid", "objects", f"b/labels/{name}", "--overwrite")
        image = zarr.open_group("b", use_consolidated=True)
        np.testing.assert_array_equal(image[f"labels/{name}/0"][:], labelled)


def test_what_a_pyramid_leaves_out_is_named(zarrkit, labelled):
    Path("b/notes.txt").write_text("")
    shutil.copytree("b/labels/nuclei", "b/labels/unlisted")
    assert b'["notes.txt", "labels/unlisted"]' in zarrkit.run("pyramid", "b", "c").stderr


@pytest.mark.parametrize(("old", "new"), [(2, 2), (2, 3), (3, 2), (3, 3)])
def test_gaps_stay_out_of_means_and_all_levels_decode_alike(zarrkit, old, new):
    dataset = xr.Dataset(
        {"t": (("y", "x"), [[np.nan, 10, *[np.nan] * 2, 10, 11], [10, 10, *[np.nan] * 2, 12, 13]])}
    )
    packing = {"t": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -9999}}
    dataset.to_zarr("a", zarr_format=old, encoding=packing, consolidated=False)
    zarrkit("pyramid", "a/t", "b", "--zarr-format", new)
    level = xr.open_zarr("b", drop_variables="0", consolidated=False)["1"]
    np.testing.assert_array_equal(level, [[10, np.nan, 11.5]])


def test_the_scales_of_an_old_version_follow_from_each_halving(zarrkit):
    group = zarr.create_group("a", zarr_format=2)
    for nth in range(7):
        group.create_array(str(nth), shape=(1023 >> nth,) * 2, dtype="u1")
    image = {"version": "0.3", "axes": ["y", "x"], "datasets": [{"path": str(nth)} for nth in range(7)]}
    group.attrs["multiscales"] = [image]
    zarrkit("copy", "a", "b", "--zarr-format", 3)
    assert transformations("b", "scale") == [[2**nth] * 2 for nth in range(7)]
    group.attrs["multiscales"] = [image | {"version": "0.4"}]
    assert "has no scale" in zarrkit.fails("verify", "a")


def test_conversions_go_there_and_back(zarrkit, labelled):
    own = zarr.open_group("b").metadata.zarr_format
    zarrkit("copy", "b", "c", "--zarr-format", 5 - own)
    zarrkit("copy", "c", "d", "--zarr-format", own)
    for image in "cd":
        np.testing.assert_equal(levels(image), levels("b"))
        assert_is_pyramid(f"{image}/labels/nuclei", labelled, "mode")
        assert zarrkit("verify", image) == b"no damage\n"
    assert ome("d") == ome("b")


@pytest.mark.parametrize(
    "layout", ["--chunks 1,2,8,8 --shards 1,4,16,16", "--chunks y=8,x=8 --shards y=16,x=16"]
)
def test_levels_that_are_smaller_than_a_shard_take_one(zarrkit, labelled, layout):
    zarrkit("copy", "b", "c", "--zarr-format", 3, *layout.split())
    np.testing.assert_equal(levels("c"), levels("b"))
    assert [zarr.open_array(f"c/{nth}").shards[2:] for nth in (0, 2)] == [(16, 16), (5, 6)]


def test_info_shows_the_image(zarrkit, labelled):
    text = zarrkit("info", "b").decode()
    for part in [
        "c (channel), z (space, micrometer)",
        "[2, 4, 10, 11]  scale [1.0, 2.0, 2.0, 2.0]",
        "GFP",
        "nuclei",
    ]:
        assert part in text


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda: shutil.rmtree("b/2"), "b/2"),
        (lambda: shutil.rmtree("b/labels/nuclei"), 'lists the label image "nuclei"'),
        (lambda: zarr.open_array("b/1").resize((2, 4, 3, 11)), "do not cover the same space"),
        (lambda: zarr.open_array("b/0").resize((3, 4, 19, 22)), "describes 2 channels, and has 3"),
    ],
)
def test_verify_finds_metadata_that_is_not_true(zarrkit, labelled, harm, message):
    harm()
    assert message in zarrkit.fails("verify", "b")


@needs_corpus
@pytest.mark.parametrize(
    ("name", "image", "kind"),
    [
        ("ome-ome-zarr-py/v1", "", "Image"),
        ("ome-ome-zarr-py/v2", "", "Image"),
        ("ome-zarr-models-ome-zarr-models-py/v04/hcs_example.ome.zarr", "B/03/0", "HCS"),
    ],
)
def test_the_corpus_converts(zarrkit, name, image, kind):
    original = Path(os.environ["ZARRKIT_CORPUS"]) / name
    zarrkit("copy", original, "new", "--zarr-format", 3)
    zarrkit("copy", "new", "old", "--zarr-format", 2)
    for copy in ("new", "old"):
        validate(copy, kind)
        validate(Path(copy, image))
        assert zarrkit("verify", copy) == b"no damage\n"
        # The plate has no chunks, and is large.
        for dataset in ome(original / image)["multiscales"][0]["datasets"]:
            ours, theirs = (
                zarr.open_array(Path(root, image, dataset["path"]), mode="r") for root in (copy, original)
            )
            assert ours.shape == theirs.shape
            np.testing.assert_array_equal(ours[..., :600, :600], theirs[..., :600, :600])


@needs_corpus
def test_a_later_version_is_not_converted(zarrkit):
    later = Path(
        os.environ["ZARRKIT_CORPUS"], "ome-zarr-models-ome-zarr-models-py/v06/stitched_tiles_2d.zarr"
    )
    assert "cannot be converted to 0.4" in zarrkit.fails("copy", later, "b", "--zarr-format", 2)
    assert not Path("b").exists()


def test_a_killed_pyramid_is_no_image(zarrkit):
    source((64, 256, 256), chunks=(4, 32, 32))
    child = subprocess.Popen([zarrkit.binary, "pyramid", "a", "b", "--axes", "zyx", "--memory", "1MiB"])
    while not Path("b/0/c").exists():
        assert child.poll() is None
        time.sleep(0.001)
    child.kill()
    assert child.wait() != 0
    assert "multiscales" not in ome("b")
    with pytest.raises((ValueError, TypeError)):
        zarr.open("b/0", mode="r")
    zarrkit.fails("verify", "b")
    zarrkit("pyramid", "a", "b", "--axes", "zyx", "--overwrite")
    validate("b")


def test_a_mistake_names_its_cause_and_overwrites_nothing(zarrkit):
    source((3, 8, 8), "f4")
    zarrkit("pyramid", "a", "b", "--axes", "cyx")
    for options, message in [
        ("", "give axes such as c,y,x"),
        ("--axes yx", "do not fit the shape"),
        ("--axes c,c,x", "a name of its own"),
        ("--axes cyx --levels 9", "room for 4 levels"),
        ("--axes cyx --scale 0,1", "must be above 0"),
        ("--axes cyx --scale q=1", "choose from c, y, x"),
        ("--axes cyx --unit parsnip", "no unit of space"),
        ("--axes cyx --channels one", "has 3 channels"),
        ("--axes cyx --labels", "labels are integers"),
        ("--axes cyx --zarr-format 2 --shards 1,8,8", "shards"),
    ]:
        assert message in zarrkit.fails("pyramid", "a", "b", "--overwrite", *options.split())
    assert "overlap" in zarrkit.fails("pyramid", "b/0", "b", "--overwrite")
    assert "levels that disagree" in zarrkit.fails("copy", "b", "c", "--isel", "c=0")
    validate("b")


def test_the_manual_goes_from_frames_to_a_picture(run_manual, manual):
    run_manual("images.md", os.environ)
    for image in ("live", "old", "new"):
        np.testing.assert_equal(levels(f"{image}.ome.zarr"), levels("cells.ome.zarr"))
    pixels = np.asarray(Image.open("cells.png"))
    assert pixels.shape == (150, 200, 4)
    if manual.parent.name == "released":
        # That page has no TIFF, plate, crop or colours.
        return
    assert len(levels("scan.ome.zarr")) == 3
    validate("plate.ome.zarr", "HCS")
    np.testing.assert_array_equal(
        levels("crop.ome.zarr")[0], levels("cells.ome.zarr")[0][:, 1:, :, 100:200, 150:300]
    )
    assert transformations("crop.ome.zarr", "translation")[0][3:] == [1250, -265]
    assert pixels[75, [60, 110], :3].tolist() == [[0, 0, 255], [0, 255, 0]]
