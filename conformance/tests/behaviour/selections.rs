//! Faults of selections and shards that other implementations have shipped.

use zarr_array::store::MemoryStore;
use zarr_array::{Array, ArrayBuilder, CodecSpec, DataType, Values, s};

use crate::support::*;

fn transposed_shard(chunk: [u64; 2], inner: [u64; 2]) -> ArrayBuilder {
    let builder = bytes_array(&chunk)
        .chunks(chunk)
        .filters([CodecSpec::new("transpose").with("order", vec![1, 0])]);
    builder.serializer(CodecSpec::sharding(&inner, [little()]))
}

#[test]
fn divisibility_is_checked_on_the_shape_that_the_shard_sees() {
    let store = MemoryStore::default();
    assert_fails(
        transposed_shard([4, 6], [4, 3]).create(&store),
        &["[4, 3] do not divide a shard of [6, 4]"],
    );
    assert!(keys(&store).is_empty());

    let array = transposed_shard([15, 32], [16, 5]).create(&store).unwrap();
    let values = Vec::from_iter((0..15 * 32).map(|at| (at % 251) as u8));
    array.write(.., &values).unwrap();
    assert_eq!(all(&array), values);
    assert_eq!(array.read::<Vec<u8>>(s![2, 30..]).unwrap(), [94, 95]);
}

#[test]
fn lists_are_orthogonal_and_the_last_write_wins() {
    let array = bytes_array(&[4, 4, 4])
        .chunks([2, 2, 2])
        .shards([4, 4, 4])
        .create(&MemoryStore::default())
        .unwrap();
    array.write(s![[3, 1, 2], 1, [0, 2]], [1_u8, 2, 3, 4, 5, 6]).unwrap();
    assert_eq!(array.read::<Vec<u8>>(s![.., 1, ..;2]).unwrap(), [0, 0, 3, 4, 5, 6, 1, 2]);
    array.write(s![[3, 1, 3], 1, [2, 2]], [11_u8, 12, 13, 14, 15, 16]).unwrap();
    assert_eq!(array.read::<Vec<u8>>(s![.., 1, ..;2]).unwrap(), [0, 0, 3, 14, 5, 6, 1, 16]);
    assert_eq!(all(&array).iter().filter(|&&value| value != 0).count(), 6);
}

#[test]
fn a_bad_call_says_why_and_writes_nothing() {
    let store = counting();
    let mut array = bytes_array(&[8]).chunks([2]).create(&store).unwrap();
    store.take_counts();
    assert_fails(array.write(s![..4], [1_u8; 7]), &["7 values", "shape [4]"]);
    assert_fails(array.write(s![..4], [1_u8]), &["1 values", "shape [4]"]);
    assert_fails(
        array.write(s![..4], Values::zeros(DataType::UInt8, &[2, 2]).unwrap()),
        &["shape [2, 2]", "shape [4]"],
    );
    assert_fails(array.write(s![..4], 1_i8), &["holds uint8", "i8"]);
    assert_fails(array.write(s![[0, u64::MAX]], 1_u8), &["18446744073709551615 is out of bounds"]);
    assert_fails(array.write(s![-9], 1_u8), &["-9 is out of bounds"]);
    assert_fails(array.read::<Vec<f32>>(..), &["holds uint8", "f32"]);
    assert_fails(array.read::<u8>(..), &["a single value"]);
    assert_fails(array.read_into(.., &mut [0_u8; 7]), &["7 values", "shape [8]"]);
    assert_fails(array.append(1, [1_u8]), &["no axis 1"]);
    assert_fails(
        array.append(0, Values::zeros(DataType::UInt8, &[1, 2]).unwrap()),
        &["cannot be appended"],
    );
    assert_fails(array.resize([1, 1]), &["cannot take the shape"]);
    let counts = store.take_counts();
    assert_eq!(counts.writes + counts.deletes, 0);
}

#[test]
fn a_billion_edges_open_at_once() {
    let store = MemoryStore::default();
    let edges = zarr_array::VaryingDimension::from_runs(&[zarr_array::grid::Run {
        size: 1,
        count: 1_000_000_000,
    }])
    .unwrap();
    bytes_array(&[1_000_000_000])
        .chunks_along(0, edges)
        .create(&store)
        .unwrap()
        .write(s![-1], 5_u8)
        .unwrap();
    assert!(get(&store, "zarr.json").len() < 1000);
    assert_eq!(Array::open(&store).unwrap().read::<Vec<u8>>(s![-2..]).unwrap(), [0, 5]);
}
