//! Images through the public API, with values that were worked out from the rules.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, DataType, Group, Json, Location, StreamOptions, ZarrFormat};
use zarr_dataset::{Changes, Pick};
use zarr_image::{Image, ImageOptions, Method, Scale, apply_changes, pyramid, verify};
use zarr_tools::{CopyOptions, CopyPlan};

fn store() -> Location {
    Location::new(MemoryStore::default())
}

fn options(change: impl FnOnce(&mut ImageOptions)) -> ImageOptions {
    let mut options = ImageOptions::default();
    options.compressors = Some(Vec::new());
    change(&mut options);
    options
}

fn plain(shape: &[u64], data_type: DataType) -> ArrayBuilder {
    Array::builder(shape, data_type).compressors([])
}

fn pyramid_of(source: &Location, options: &ImageOptions) -> zarr_array::Result<Image> {
    let destination = store();
    pyramid(source, &destination, options)?;
    Image::open(destination)
}

/// The second level of a pyramid of two rows.
fn halved(
    builder: impl FnOnce(ArrayBuilder) -> ArrayBuilder,
    cells: &[i16],
    method: Method,
) -> Vec<i16> {
    let builder = builder(plain(&[2, cells.len() as u64 / 2], DataType::Int16));
    let array = builder.create_from(store(), cells.to_vec()).unwrap();
    let image = pyramid_of(array.location(), &options(|it| it.method = Some(method))).unwrap();
    image.levels()[1].array.read(..).unwrap()
}

/// A group with `attributes`, and one level of stripes at `path`.
fn foreign(path: &str, attributes: &str) -> Location {
    let root = store();
    let attributes = Json::parse(attributes.as_bytes()).unwrap();
    let mut group = Group::create(&root).unwrap();
    group.edit_attributes(attributes.as_object().unwrap(), &[]).unwrap();
    let builder = plain(&[2, 4], DataType::UInt8).dimension_names(["y", "x"]);
    builder.create_from(root.join(path).unwrap(), [10_u8, 10, 10, 10, 10, 90, 10, 90]).unwrap();
    root
}

const NEWEST: &str = r#"{"ome": {"version": "0.6", "image-label": {}, "multiscales": [{
    "coordinateSystems": [{"name": "own", "axes": [{"name": "y", "type": "space"}, {"name": "x", "type": "space"}]}],
    "datasets": [{"path": "scale0/cells", "coordinateTransformations": [{
        "type": "sequence", "input": {"path": "scale0/cells"}, "output": {"name": "own"},
        "transformations": [{"type": "scale", "scale": [2, 3]}, {"type": "translation", "translation": [5, 7]}]
    }]}]
}]}}"#;

#[test]
fn each_method_merges_an_odd_edge_too() {
    let cells = [4, 1, 2, 3, 9, 2, 1, 2, 3, 6];
    assert_eq!(halved(|it| it, &cells, Method::Mean), [2, 2, 8]);
    assert_eq!(halved(|it| it, &cells, Method::Mode), [1, 2, 6]);
    assert_eq!(halved(|it| it, &cells, Method::Nearest), [4, 2, 9]);
}

#[test]
fn missing_cells_stay_out_of_a_mean_and_black_ones_do_not() {
    let cells = [-9999, 3, -9999, -9999, 0, 0, 4, 8, -9999, -9999, 0, 8];
    for name in ["_FillValue", "missing_value"] {
        assert_eq!(halved(|it| it.attribute(name, -9999), &cells, Method::Mean), [5, -9999, 2]);
    }
    assert_eq!(halved(|it| it.fill_value(-9999), &cells, Method::Mean), [5, -9999, 2]);
    assert_eq!(halved(|it| it.fill_value(255), &[255, 255, 255, 3], Method::Mean), [192]);
    let in_v2 = |it: ArrayBuilder| {
        it.zarr_format(ZarrFormat::V2).fill_value(0).attribute("_ARRAY_DIMENSIONS", vec!["y", "x"])
    };
    assert_eq!(halved(in_v2, &[0, 0, 0, 8], Method::Mean), [2]);
    assert_eq!(
        halved(|it| in_v2(it).attribute("scale_factor", 2), &[0, 0, 0, 8], Method::Mean),
        [8]
    );
}

#[test]
fn a_mean_never_becomes_missing() {
    assert_eq!(halved(|it| it.attribute("_FillValue", 0), &[-4, 4, -2, 2], Method::Mean), [1]);
}

#[test]
fn unsigned_numbers_in_a_signed_type_are_merged_as_unsigned() {
    // 65535, 65535, 1 and 1 have the mean 32768.
    let unsigned = |it: ArrayBuilder| it.attribute("_Unsigned", "true");
    assert_eq!(halved(unsigned, &[-1, -1, 1, 1], Method::Mean), [i16::MIN]);
}

#[test]
fn a_stream_leaves_nan_out_of_its_levels() {
    let options = options(|it| it.axes = Some("zyx".into()));
    let root = store();
    let image = Image::create(&root, [0, 2, 2], DataType::Float32, &options).unwrap();
    let mut stream = image.stream(&StreamOptions::default()).unwrap();
    for plane in [[f32::NAN; 4], [f32::NAN, 1.0, 2.0, 6.0], [4.0; 4]] {
        stream.push(plane).unwrap();
    }
    stream.finish().unwrap();
    let image = Image::open(root).unwrap();
    assert_eq!(image.levels()[1].array.read::<Vec<f32>>(..).unwrap(), [3.0, 4.0]);
}

#[test]
fn a_level_of_version_6_is_known_as_part_of_its_image() {
    let root = foreign("scale0/cells", NEWEST);
    assert!(verify(&root).unwrap().is_empty());
    let image = pyramid_of(&root.join("scale0/cells").unwrap(), &options(|_| ())).unwrap();
    assert_eq!((image.version(), image.is_labels()), (Some("0.5"), true));
    let level = &image.levels()[1];
    assert_eq!(level.array.read::<Vec<u8>>(..).unwrap(), [10, 10]);
    assert_eq!((&level.scale[..], &level.translation[..]), (&[4.0, 6.0][..], &[6.0, 8.5][..]));
}

#[test]
fn a_level_of_an_unknown_version_is_not_taken_for_a_plain_array() {
    let root = foreign("scale0/cells", &NEWEST.replace("0.6", "0.60"));
    let error = pyramid_of(&root.join("scale0/cells").unwrap(), &options(|_| ())).unwrap_err();
    assert!(error.to_string().contains("\"0.60\" is not supported"), "{error}");
}

#[test]
fn a_level_makes_a_pyramid_though_another_is_lost() {
    let lost = r#""datasets": [{"path": "gone", "coordinateTransformations": []}, "#;
    let root = foreign("scale0/cells", &NEWEST.replace(r#""datasets": ["#, lost));
    assert!(Image::open(&root).is_err());
    let image = pyramid_of(&root.join("scale0/cells").unwrap(), &options(|_| ())).unwrap();
    assert_eq!(image.levels()[0].scale, [2.0, 3.0]);
}

#[test]
fn a_crop_of_labels_keeps_its_place_and_stays_labels() {
    let level = foreign("scale0/cells", NEWEST).join("scale0/cells").unwrap();
    let mut changes = Changes::default();
    changes.picks = vec![Pick::by_index("x", 2..4)];
    let crop = store();
    let mut plan = CopyPlan::new(&level, &crop, &CopyOptions::default()).unwrap();
    apply_changes(&mut plan, &changes).unwrap();
    assert_eq!(plan.run().unwrap(), [""; 0]);
    let image = pyramid_of(&crop, &options(|_| ())).unwrap();
    assert_eq!(image.levels()[0].translation, [5.0, 13.0]);
    assert_eq!(image.levels()[1].array.read::<Vec<u8>>(..).unwrap(), [10]);
}

#[test]
fn channels_have_names_and_colours_and_the_image_a_place() {
    let array = plain(&[2, 1, 2], DataType::UInt8).create_from(store(), [1_u8, 2, 3, 4]).unwrap();
    let options = options(|it| {
        it.axes = Some("cyx".into());
        it.channels = Some(vec!["DAPI".into(), "GFP".into()]);
        it.colors = Some(vec!["Cyan".into(), "#ff8000".into()]);
        it.translation = Some(Scale::ByAxis(vec![-3.0, 8.0]));
    });
    let image = pyramid_of(array.location(), &options).unwrap();
    let colors = Vec::from_iter(image.channels().into_iter().map(|channel| channel.color));
    assert_eq!(colors, [Some([0, 255, 255]), Some([255, 128, 0])]);
    assert_eq!(image.levels()[0].translation, [0.0, -3.0, 8.0]);
    let selection = image.select(&[Pick::by_label("c", "GFP")]).unwrap();
    assert_eq!(image.levels()[0].array.read::<Vec<u8>>(selection).unwrap(), [3, 4]);
}

#[test]
fn the_case_of_a_unit_counts_where_it_tells_two_apart() {
    let unit_of = |axis: usize, given: &str| {
        let options = options(|it| {
            it.axes = Some("tyx".into());
            *(if axis == 0 { &mut it.time_unit } else { &mut it.unit }) = Some(given.into());
        });
        let image = Image::create(store(), [1, 2, 2], DataType::UInt8, &options);
        image.map(|image| image.axes()[axis].unit.clone().unwrap()).map_err(|it| it.to_string())
    };
    for (axis, given, name) in [
        (1, "mm", "millimeter"),
        (1, "Mm", "megameter"),
        (1, "UM", "micrometer"),
        (1, "µm", "micrometer"),
        (1, "Microns", "micrometer"),
        (1, "Å", "angstrom"),
        (1, "yoctometres", "yoctometer"),
        (1, "parsec", "parsec"),
        (0, "ms", "millisecond"),
        (0, "Ms", "megasecond"),
        (0, "femtoseconds", "femtosecond"),
        (0, "S", "second"),
    ] {
        assert_eq!(unit_of(axis, given).as_deref(), Ok(name));
    }
    assert!(unit_of(1, "MM").unwrap_err().contains("millimeter or megameter"));
    assert!(unit_of(0, "mm").unwrap_err().contains("no unit of time"));
}

#[test]
fn a_path_or_a_store_serves_as_a_location() {
    let folder = tempfile::tempdir().unwrap();
    let (path, memory) = (folder.path().join("cells.zarr"), MemoryStore::default());
    let text = path.to_str().unwrap();
    plain(&[2, 2], DataType::UInt8).create_from(&path, [1_u8, 2, 3, 6]).unwrap();
    zarr_tools::copy(text, &memory, &CopyOptions::default()).unwrap();
    assert_eq!(zarr_tools::diff(&path, &memory).unwrap(), []);
    assert!(zarr_tools::verify(text).unwrap().is_empty());

    let image = folder.path().join("image.zarr");
    pyramid(&memory, &image, &options(|_| ())).unwrap();
    assert!(verify(&image).unwrap().is_empty());
    assert_eq!(Image::open(image).unwrap().levels()[1].array.read::<u8>(..).unwrap(), 3);
}
