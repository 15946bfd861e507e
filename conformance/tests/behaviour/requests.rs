//! How many requests a call makes.

use rstest::rstest;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, IndexCache, IndexLocation, Location, Selection, s};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::support::*;

#[rstest]
fn one_innermost_chunk_takes_three_range_reads(
    #[values(64, 50)] length: u64,
    #[values(false, true)] index_at_start: bool,
) {
    let store = counting();
    let builder =
        bytes_array(&[length, length]).shards([32, 32]).inner_shards([16, 16]).chunks([4, 4]);
    let values = Vec::from_iter((0..length * length).map(|at| (at % 255 + 1) as u8));
    builder
        .index_location(if index_at_start { IndexLocation::Start } else { IndexLocation::End })
        .create(&store)
        .unwrap()
        .write(.., &values)
        .unwrap();

    let array = Array::open(&store).unwrap();
    store.take_counts();
    let expected = Vec::from_iter(
        (48..50)
            .flat_map(|row| (44..48).map(move |column| row * length + column))
            .map(|at| values[at as usize]),
    );
    assert_eq!(array.read::<Vec<u8>>(s![48..50, 44..48]).unwrap(), expected);
    let cold = store.take_counts();
    // Four entries, then sixteen, each with a checksum, and then the chunk.
    assert_eq!(
        (cold.reads, cold.checks, cold.bytes_read),
        (3, 0, (4 * 16 + 4) + (16 * 16 + 4) + 16)
    );

    array.read::<u8>(s![48, 44]).unwrap();
    let warm = store.take_counts();
    assert_eq!((warm.reads, warm.checks, warm.bytes_read), (1, 1, 16));
}

#[rstest]
#[case(s![[9, 0, 1, 9], ..;5], 4)]
#[case(s![..;-9, 3], 2)]
#[case(Selection::points([[0, 0], [9, 9], [1, 1]]), 2)]
#[case(s![3..3], 0)]
fn only_chunks_with_a_selected_element_are_fetched(
    #[case] selection: Selection,
    #[case] chunks: u64,
) {
    let store = counting();
    let array = bytes_array(&[10, 10]).chunks([2, 2]).create(&store).unwrap();
    array.write(.., 1_u8).unwrap();
    store.take_counts();
    array.read::<Vec<u8>>(&selection).unwrap();
    assert_eq!(store.take_counts().reads, chunks);
    array.read_batch::<Vec<u8>>(&[selection.clone(), selection.clone(), selection]).unwrap();
    assert_eq!(store.take_counts().reads, chunks);
}

#[test]
fn a_transpose_before_a_shard_still_reads_by_range() {
    let store = counting();
    let builder = bytes_array(&[8, 4])
        .chunks([8, 4])
        .filters([CodecSpec::new("transpose").with("order", vec![1, 0])]);
    let array =
        builder.serializer(CodecSpec::sharding(&[2, 4], [little()])).create(&store).unwrap();
    array.write(.., Vec::from_iter(1..=32_u8)).unwrap();
    store.take_counts();
    assert_eq!(array.read::<u8>(s![5, 1]).unwrap(), 22);
    assert_eq!(store.take_counts().bytes_read, (4 * 16 + 4) + 8);
}

#[test]
fn a_covering_write_reads_only_the_metadata() {
    let store = counting();
    let array = bytes_array(&[7]).chunks([4]).create(&store).unwrap();
    array.write(.., 1_u8).unwrap();
    let document = get(&store, "zarr.json").len() as u64;
    store.take_counts();
    array.write(.., 2_u8).unwrap();
    let counts = store.take_counts();
    assert_eq!((counts.bytes_read, counts.writes), (counts.reads * document, 2));
}

#[cfg(target_os = "linux")]
#[rstest]
#[case(1 << 20, 3, 3)]
#[case(1000, 100, 2)]
#[case(0, 100, 0)]
fn the_cache_bounds_its_bytes_and_files(
    #[case] max_bytes: usize,
    #[case] max_files: usize,
    #[case] kept: usize,
) {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::new(zarr_array::store::LocalStore::new(&folder))
        .with_options(|options| options.cache = IndexCache::new(max_bytes, max_files));
    let array = bytes_array(&[40]).chunks([2]).shards([4]).create(location).unwrap();
    array.write(.., 1_u8).unwrap();
    let open_files = || {
        let links = std::fs::read_dir("/proc/self/fd")
            .unwrap()
            .filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
        links.filter(|target| target.starts_with(&folder)).count()
    };
    assert_eq!(all(&array), [1; 40]);
    assert_eq!(open_files(), kept);
    drop(array);
    assert_eq!(open_files(), 0);
}

#[test]
fn a_sparse_shard_is_taken_apart_in_a_few_requests() {
    let store = counting();
    let builder = bytes_array(&[1 << 20]).chunks([2]).shards([1 << 20]);
    builder.create(Location::new(store.clone())).unwrap().write(s![777], 5_u8).unwrap();
    let uncached =
        Location::new(store.clone()).with_options(|options| options.cache = IndexCache::new(0, 0));
    let copy = MemoryStore::default();
    let target = Location::new(copy.clone()).with_options(|options| options.memory = 16 << 20);
    store.take_counts();
    let mut plan = CopyPlan::new(&uncached, &target, &CopyOptions::default()).unwrap();
    plan.lay_out(|_, builder| builder.shards([2])).unwrap();
    plan.run().unwrap();
    // The document, the index and the chunk.
    assert_eq!(store.take_counts().reads, 3);
    assert_eq!(keys(&copy), ["c/388", "zarr.json"]);
}
