//! What a view costs, what it refuses, and what the tools make of it.

use rstest::rstest;
use zarr_array::store::{CountingStore, MemoryStore};
use zarr_array::{Array, ChunkCache, DataType, Error, Json, Location, ZarrFormat, s};
use zarr_dataset::{Variable, concat, decode, downsample, stack};
use zarr_tools::{CopyOptions, assign, copy, diff};
use zarr_view::{Method, View, read_batch};

use crate::support::*;

fn memory() -> Location {
    Location::new(MemoryStore::default())
}

/// Holds 1, 2, 3 and so on in chunks of 4, with no cache that could hide a second fetch.
fn counted(length: u8) -> (View, CountingStore) {
    let store = counting();
    let place = Location::new(store.clone())
        .with_options(|options| options.chunk_cache = ChunkCache::new(0));
    let builder = Array::builder([length.into()], DataType::UInt8).chunks([4]);
    let array = builder.create_from(place, Vec::from_iter(1..=length)).unwrap();
    array.read::<u8>(s![0]).unwrap();
    store.take_counts();
    (View::of(&array), store)
}

#[test]
fn a_batch_fetches_each_chunk_once_whatever_its_views_do() {
    let (view, store) = counted(8);
    let views = [
        view.select(s![..;-1]).unwrap(),
        view.astype(DataType::Float32)
            .unwrap()
            .select(s![[5, 0]])
            .unwrap()
            .astype(DataType::UInt8)
            .unwrap(),
        stack(&[view.clone(), view.clone()], 1).unwrap().select(s![3..5]).unwrap(),
        downsample(&view, &[3], Method::Mean).unwrap(),
    ];
    assert_eq!(store.take_counts().reads, 0);
    let expected = [vec![8, 7, 6, 5, 4, 3, 2, 1], vec![6, 1], vec![4, 4, 5, 5], vec![2, 5, 8]];
    assert_eq!(read_batch::<Vec<u8>>(&views).unwrap(), expected);
    assert_eq!(store.take_counts().reads, 2);
}

#[test]
fn a_join_touches_only_the_members_that_are_read() {
    let ((many, untouched), (one, store)) = (counted(4), counted(8));
    let mut members = vec![many; 10_000];
    members[5000] = one;
    let joined = concat(&members, 0).unwrap();
    assert_eq!(joined.read::<Vec<u8>>(s![20_001..20_003]).unwrap(), [2, 3]);
    let crop = joined.select(s![20_001..20_003]).unwrap();
    copy(&crop, memory(), &CopyOptions::default()).unwrap();
    assert_eq!(untouched.take_counts(), Default::default());
    assert!(store.take_counts().reads <= 4);
}

#[test]
fn joins_in_a_loop_stay_flat_and_other_nesting_has_a_limit() {
    let (one, _) = counted(1);
    let joined = (0..300).fold(one.clone(), |all, _| concat(&[all, one.clone()], 0).unwrap());
    assert_eq!(joined.read::<Vec<u8>>(..).unwrap(), [1; 301]);
    let types = [DataType::Int8, DataType::UInt8].into_iter().cycle();
    let nested = types.take(101).try_fold(one, |view, data_type| view.astype(data_type));
    assert!(matches!(nested, Err(Error::Limit(_))));
}

#[test]
fn whole_chunks_are_copied_without_being_decoded() {
    let ((first, store), (second, _)) = (counted(12), counted(6));
    put(&store, "c/1", "no zstd");
    let joined = concat(&[first.select(s![4..]).unwrap(), second], 0).unwrap();
    let target = MemoryStore::default();
    copy(&joined, &target, &CopyOptions::default()).unwrap();
    assert_eq!(get(&target, "c/0"), "no zstd");
    assert_eq!(
        Array::open(&target).unwrap().read::<Vec<u8>>(s![4..]).unwrap(),
        [9, 10, 11, 12, 1, 2, 3, 4, 5, 6]
    );
}

#[test]
fn a_copy_keeps_no_cell_that_the_view_has_cut_off() {
    let target = MemoryStore::default();
    copy(&counted(8).0.select(s![..6]).unwrap(), &target, &CopyOptions::default()).unwrap();
    let mut metadata = Array::open(&target).unwrap().metadata().clone();
    metadata.shape = vec![8];
    put(&target, "zarr.json", metadata.to_json().to_string());
    assert_eq!(all(&Array::open(&target).unwrap()), [1, 2, 3, 4, 5, 6, 0, 0]);
}

#[test]
fn a_copy_does_not_overwrite_what_its_view_is_made_of() {
    let ((first, _), (second, store)) = (counted(4), counted(4));
    let mut options = CopyOptions::default();
    options.overwrite = true;
    let joined = concat(&[first, second.clone()], 0).unwrap();
    assert!(matches!(copy(&joined, &store, &options), Err(Error::Overlap { .. })));
    assert_eq!(second.read::<Vec<u8>>(..).unwrap(), [1, 2, 3, 4]);
}

#[test]
fn tools_cost_what_is_stored_of_a_sparse_view() {
    let array = bytes_array(&[1 << 30, 1 << 30]).chunks([4, 4]).create(memory()).unwrap();
    array.write(s![-3, 9], 8_u8).unwrap();
    let turned = View::of(&array).select(s![..;-1]).unwrap().transpose(&[1, 0]).unwrap();
    let view = downsample(&turned.astype(DataType::Int16).unwrap(), &[2, 2], Method::Mean).unwrap();
    let target = memory();
    copy(&view, &target, &CopyOptions::default()).unwrap();
    assert_eq!(Array::open(&target).unwrap().read::<i16>(s![4, 1]).unwrap(), 2);
    assert_eq!(diff(&view, &target).unwrap(), []);
    let stats = Variable::of_view(&view).unwrap().stats(false).unwrap().unwrap();
    assert_eq!((stats.count, stats.maximum.unwrap().to_int()), (1 << 58, 2));
}

#[test]
fn an_error_names_the_array_or_the_value() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged");
    let damaged = Array::builder([2], DataType::UInt8).create_from(&path, [1_u8, 200]).unwrap();
    let joined = concat(&[counted(4).0, View::of(&damaged)], 0).unwrap();
    assert_fails(joined.astype(DataType::Int8).unwrap().read::<Vec<i8>>(..), &["200", "int8"]);
    std::fs::write(path.join("c/0"), "?").unwrap();
    assert_fails(joined.read::<Vec<u8>>(..), &["damaged/c/0"]);
}

#[test]
fn a_join_refuses_what_it_would_misread() {
    let new = |data_type, names: [&str; 2], units: &str| {
        let builder =
            Array::builder([1, 1], data_type).dimension_names(names).attribute("units", units);
        View::of(&builder.fill_value((1_i64 << 53) + 1).create(memory()).unwrap())
    };
    let join =
        |other| concat(&[new(DataType::Int64, ["y", "x"], "days since 2000-01-01"), other], 0);
    let message = |other| join(other).unwrap_err().to_string();
    assert!(
        message(new(DataType::Int64, ["x", "y"], "days since 2000-01-01")).contains("transpose")
    );
    assert!(
        message(new(DataType::Int64, ["y", "x"], "days since 2001-01-01")).contains("2001-01-01")
    );
    let as_floats = join(new(DataType::Float32, ["y", "x"], "days since 2000-01-01")).unwrap();
    assert_fails(as_floats.read::<Vec<f64>>(..), &["9007199254740993", "float64"]);
}

#[rstest]
fn a_missing_value_outlives_each_operation(
    #[values(ZarrFormat::V2, ZarrFormat::V3)] first: ZarrFormat,
    #[values(ZarrFormat::V2, ZarrFormat::V3)] second: ZarrFormat,
    #[values(-9, -8)] mark: i16,
) {
    // As xarray stores it.
    let new = |format, mark: i16| {
        let builder = Array::builder([2], DataType::Int16).zarr_format(format);
        let builder = match format {
            ZarrFormat::V2 => builder.fill_value(mark).attribute("_ARRAY_DIMENSIONS", vec!["x"]),
            ZarrFormat::V3 => builder.attribute("_FillValue", mark).dimension_names(["x"]),
        };
        View::of(&builder.attribute("units", "K").create_from(memory(), [mark, 6]).unwrap())
    };
    let joined = stack(&[new(first, -9), new(second, mark)], 0).unwrap();
    assert_eq!(joined.dimension_names().unwrap(), [None, Some("x".into())]);
    assert_eq!(joined.attributes()["units"], Json::from("K"));
    assert_eq!(*joined.data_type(), if mark == -9 { DataType::Int16 } else { DataType::Float32 });
    let cast = joined.astype(DataType::Float64).unwrap();
    assert_eq!(downsample(&cast, &[2, 2], Method::Mean).unwrap().read::<f64>(..).unwrap(), 6.0);
    let target = memory();
    copy(&cast, &target, &CopyOptions::default()).unwrap();
    for view in [joined, cast, View::of(&Array::open(target).unwrap())] {
        let values = decode(&view).unwrap().read_as::<Vec<f64>>(..).unwrap();
        assert_eq!(format!("{values:?}"), "[NaN, 6.0, NaN, 6.0]");
    }
}

#[test]
fn an_assignment_stores_each_object_once_and_nothing_if_a_value_does_not_fit() {
    let store = counting();
    let place = Location::new(store.clone()).with_options(|options| options.memory = 64);
    let target = Array::builder([130], DataType::Int8).chunks([8]).create(place).unwrap();
    let (source, _) = counted(128);
    store.take_counts();
    assert_fails(assign(&target, s![2..], &source), &["128", "int8"]);
    assert_eq!(store.take_counts().writes, 0);
    assign(&target, s![3..], &source.select(s![..127]).unwrap()).unwrap();
    assert_eq!(store.take_counts().writes, 17);
    assert_eq!(target.read::<Vec<i8>>(s![2..]).unwrap(), Vec::from_iter(0..=127));

    let own = View::of(&target);
    assert!(matches!(
        assign(&target, s![1..], &own.select(s![..-1]).unwrap()),
        Err(Error::Overlap { .. })
    ));
    assign(&target, s![4..8], &own.select(s![3..7]).unwrap()).unwrap();
    assert_eq!(target.read::<Vec<i8>>(s![3..9]).unwrap(), [1, 1, 2, 3, 4, 6]);
}
