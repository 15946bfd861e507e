//! The targets for what is not Zarr: archives, NetCDF, NumPy's files, and the command's arguments.

use std::io::{Cursor, Write};
use std::sync::{Arc, LazyLock};

use ::zip::CompressionMethod::{Deflated, Stored};
use ::zip::write::SimpleFileOptions;
use zarr_array::store::{ByteRange, Listable, MemoryStore, Store, ZipStore};
use zarr_array::{Array, DataType, DimensionGrid, Group, Node, Values};
use zarr_dataset::{Dataset, Pick, Variable};
use zarr_tiled::TiledDimension;

use super::npy::Npy;
use super::{location, put, syntax};

/// An archive. A range of an entry must be that part of the whole.
pub fn zip(input: &[u8]) {
    let store = MemoryStore::default();
    put(&store, "a.zip", input);
    let Ok(archive) = ZipStore::open(Arc::new(store), "a.zip") else { return };
    let _ = archive.list("");
    for (key, _) in archive.walk("").unwrap_or_default().iter().take(8) {
        let Ok(Some(whole)) = archive.get(key, ByteRange::Whole { limit: 1 << 20 }, None) else {
            let _ = archive.get(key, ByteRange::NONE, None);
            continue;
        };
        let end = archive.get(key, ByteRange::Suffix(5), None).unwrap().unwrap();
        assert!(whole.bytes.ends_with(&end.bytes) && end.size == whole.size);
    }
}

/// A NetCDF or HDF5 file.
pub fn netcdf(input: &[u8]) {
    let store = MemoryStore::default();
    put(&store, "a.nc", input);
    let root = zarr_netcdf::open_in(&location(&store), "a.nc").and_then(Group::open);
    for (_, node) in root.and_then(|root| root.walk()).unwrap_or_default().into_iter().take(16) {
        let Ok(Node::Array(array)) = node else { continue };
        let cells = array.shape().iter().fold(1_u64, |all, &one| all.saturating_mul(one.max(1)));
        if cells <= 1 << 12 && array.read::<Values>(..).is_ok() {
            array.location().store().walk(array.location().path()).unwrap();
        }
    }
}

/// A `.npy` file. What is taken as an array must read back from it.
pub fn npy(input: &[u8]) {
    let Ok(file) = Npy::parse(input, None) else { return };
    let Ok(view) = file.view() else { return };
    if file.data_type().size().is_none_or(|size| size > 1 << 12) {
        return;
    }
    let builder = Array::builder(file.shape(), file.data_type().clone()).compressors([]);
    if let Ok(array) = builder.create_from(location(&MemoryStore::default()), view) {
        assert_eq!(array.read::<Values>(..).unwrap().shape(), file.shape());
    }
}

/// An argument of the command, or the text of a calendar.
pub fn words(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let _ = (syntax::shape(text), syntax::cut(text), syntax::next_edges(text));
    let _ = (syntax::assignment(text), syntax::value(text), syntax::codec_for(text));
    let _ = (syntax::seconds(text), syntax::size(text), text.parse::<DataType>());
    if let Ok(dimension) = text.parse::<TiledDimension>() {
        assert!(dimension.chunk_start(dimension.chunk_at(1000)) <= 1000);
    }
    times(text);
}

/// `text` as the units of times, and as a label of times and of plain numbers.
fn times(text: &str) {
    static STEPS: LazyLock<[Dataset; 2]> =
        LazyLock::new(|| ["days since 2020-01-01", "m"].map(steps_in));
    for dataset in &*STEPS {
        let steps = &dataset.variables()[0];
        if let Ok(selection) = dataset.selection(steps, &[Pick::by_label("x", text)]) {
            assert!(!steps.array().shape_of(&selection).unwrap().contains(&0));
        }
    }
    if text.contains(" since ") {
        let dataset = steps_in(text);
        let steps = &dataset.variables()[0];
        let dates = steps.dates(&steps.array().read(..).unwrap());
        // An unclear origin is refused, and nothing else.
        let expected = steps.check_time().ok().map(|()| steps.is_time());
        assert_eq!(dates.ok().map(|dates| dates.is_some()), expected);
    }
}

fn steps_in(units: &str) -> Dataset {
    let builder = Array::builder([4], DataType::Float64).dimension_names(["x"]).compressors([]);
    let builder = builder.attribute("units", units).attribute("calendar", "noleap");
    let array = builder.create_from(&MemoryStore::default(), [-1e15, 0.0, 31.5, 1e300]).unwrap();
    Dataset::new(vec![Variable::new("x", array)], Default::default())
}

fn archive(options: SimpleFileOptions) -> Vec<u8> {
    let mut writer = ::zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in [("zarr.json", "{}"), ("c/0", "000000000000000000001"), ("c/1", "")] {
        writer.start_file(name, options).unwrap();
        writer.write_all(contents.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn npy_file((description, size): (&str, usize), order: &str) -> Vec<u8> {
    let header =
        format!("{{'descr': {description}, 'fortran_order': {order}, 'shape': (2, 3), }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\0", &length[..], header.as_bytes(), &vec![0; 6 * size]].concat()
}

pub(super) fn seeds(target: &str) -> Vec<Vec<u8>> {
    let by = |method| SimpleFileOptions::default().compression_method(method);
    let record = "[('a', '>i2'), ('', '|V2'), ('b', [('c', '<f4')])]";
    let types = [("'<i2'", 2), ("'>U3'", 12), ("'<M8[5s]'", 8), (record, 8)];
    let words = [
        "731,180,360",
        "[31,[30,2]],months:2020-01-01,-1",
        "years:2020-03-01",
        "0=[31,30]",
        "blosc:cname=lz4,clevel=5",
        "range=[180, 330]",
        "time=month,lat=-1,lon=[2,3]",
        "2020-01-01T06:00:00.5+01:00:2020-02",
        "[0,1:40]",
        "hours since 1900-1-1 0:00:0.0 -6:00",
        "1.5GiB",
        "datetime64[10s]",
    ];
    match target {
        "zip" => [by(Stored), by(Deflated), by(Stored).large_file(true)].map(archive).into(),
        "netcdf" => vec![
            include_bytes!("../../zarr-netcdf/tests/files/classic.nc").into(),
            include_bytes!("../../zarr-netcdf/tests/files/netcdf4.nc").into(),
            include_bytes!("../../zarr-netcdf/tests/files/earliest.h5").into(),
            include_bytes!("../../zarr-netcdf/tests/files/latest.h5").into(),
        ],
        "npy" => types
            .iter()
            .flat_map(|&kind| ["False", "True"].map(|order| npy_file(kind, order)))
            .collect(),
        _ => words.map(Vec::from).into(),
    }
}
