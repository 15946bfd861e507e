//! The cache of decoded chunks.

use std::sync::Arc;
use std::time::Duration;

use conformance::servers::HttpServer;
use rstest::rstest;
use zarr_array::store::{CountingStore, LocalStore, MemoryStore, Store};
use zarr_array::{Array, ArrayBuilder, ChunkCache, CodecSpec, DataType, IntoLocation, s};

use crate::support::*;

const CHUNK: u64 = 16 << 10;
/// A file is cached only once its clock has ticked.
const TICK: Duration = Duration::from_millis(100);

/// A checksum keeps every version of a chunk at one length.
fn builder(chunks: u64, is_sharded: bool) -> ArrayBuilder {
    let builder = Array::builder([chunks * CHUNK], DataType::UInt8).chunks([CHUNK]);
    let builder = builder.compressors([CodecSpec::new("crc32c")]);
    if is_sharded { builder.shards([chunks * CHUNK]) } else { builder }
}

fn open_with(store: impl IntoLocation, cache: &ChunkCache) -> Array {
    let location = store.into_location().unwrap();
    Array::open(location.with_options(|options| options.chunk_cache = cache.clone())).unwrap()
}

/// Reads one element of each of `chunks`, and gives how many of them were fetched.
fn fetched(array: &Array, store: &CountingStore, chunks: std::ops::Range<u64>) -> u64 {
    store.take_counts();
    for chunk in chunks {
        assert_eq!(array.read::<u8>(s![chunk * CHUNK + 5]).unwrap(), 7);
    }
    store.take_counts().bytes_read / CHUNK
}

fn sevens(chunks: u64, is_sharded: bool, cache: &ChunkCache) -> (Array, CountingStore) {
    let store = counting();
    builder(chunks, is_sharded).create(&store).unwrap().write(.., 7_u8).unwrap();
    (open_with(&store, cache), store)
}

#[rstest]
fn a_chunk_that_was_read_in_part_is_not_fetched_again(#[values(false, true)] is_sharded: bool) {
    let cache = ChunkCache::new(1 << 20);
    let (array, store) = sevens(4, is_sharded, &cache);
    assert_eq!(fetched(&array, &store, 0..4), 4);
    assert_eq!(fetched(&array, &store, 0..4), 0);
    cache.set_max_bytes(0);
    assert_eq!(fetched(&array, &store, 0..4), 4);
    assert_eq!(fetched(&array, &store, 0..4), 4);
}

#[rstest]
fn a_scan_leaves_the_cache_as_it_was(#[values(false, true)] is_sharded: bool) {
    let cache = ChunkCache::new(32 * CHUNK as usize);
    let (array, store) = sevens(200, is_sharded, &cache);
    fetched(&array, &store, 0..8);
    fetched(&array, &store, 0..8);

    array.read::<Vec<u8>>(..).unwrap();
    array.read::<Vec<u8>>(s![8 * CHUNK..;1000]).unwrap();
    fetched(&array, &store, 8..200);
    assert_eq!(fetched(&array, &store, 0..8), 0);
}

#[rstest]
fn no_more_is_kept_than_fits(#[values(false, true)] is_sharded: bool) {
    let (array, store) = sevens(100, is_sharded, &ChunkCache::new(32 * CHUNK as usize));
    for chunk in 0..100 {
        fetched(&array, &store, chunk..chunk + 1);
        fetched(&array, &store, chunk..chunk + 1);
    }
    assert_eq!(fetched(&array, &store, 90..100), 0, "chunks in use now take the place of old ones");
    assert!(fetched(&array, &store, 0..100) >= 68);
}

/// 1024 of these chunks fill it.
const LARGE: usize = 16 << 20;

#[rstest]
fn a_cache_that_is_not_hit_does_not_grow_until_it_would_be(
    #[values(false, true)] is_sharded: bool,
) {
    let cache = ChunkCache::new(LARGE);
    let (array, store) = sevens(600, is_sharded, &cache);
    // Its hits must not count for the other array.
    let (labels, label_store) = sevens(1, false, &cache);
    let mut order = Vec::from_iter(0..600);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    for (step, &chunk) in order.iter().enumerate() {
        fetched(&array, &store, chunk..chunk + 1);
        assert_eq!(fetched(&labels, &label_store, 0..1), u64::from(step == 0));
    }
    assert!(cache.bytes() < LARGE / 7, "{}", cache.bytes());

    assert!(fetched(&array, &store, 0..250) > 200);
    assert!(fetched(&array, &store, 0..250) <= 16);
}

#[test]
fn rare_hits_do_not_fill_a_cache() {
    let cache = ChunkCache::new(LARGE / 4);
    let (array, store) = sevens(3000, false, &cache);
    let mut random = fastrand::Rng::with_seed(1);
    for chunk in std::iter::repeat_with(|| random.u64(..3000)).take(3000) {
        fetched(&array, &store, chunk..chunk + 1);
    }
    assert!(cache.bytes() < LARGE / 10, "{}", cache.bytes());
}

#[test]
fn many_arrays_that_are_not_hit_do_not_fill_a_cache() {
    let cache = ChunkCache::new(LARGE);
    let arrays = [(); 25].map(|()| sevens(32, false, &cache));
    for (array, store) in &arrays {
        fetched(array, store, 0..32);
    }
    assert!(cache.bytes() < LARGE / 3, "{}", cache.bytes());
}

#[test]
fn the_first_plane_of_a_volume_serves_the_second() {
    let (array, store) = sevens(600, false, &ChunkCache::new(LARGE));
    array.read::<Vec<u8>>(s![0..;CHUNK as i64]).unwrap();
    store.take_counts();
    assert_eq!(array.read::<Vec<u8>>(s![1..;CHUNK as i64]).unwrap(), [7; 600]);
    assert_eq!(store.take_counts().bytes_read, 0);
}

#[rstest]
fn a_new_handle_finds_what_another_has_decoded(#[values(false, true)] is_sharded: bool) {
    let folder = tempfile::tempdir().unwrap();
    let store = CountingStore::new(Arc::new(LocalStore::new(&folder)));
    builder(4, is_sharded).create(&store).unwrap().write(.., 7_u8).unwrap();
    std::thread::sleep(TICK);
    let cache = ChunkCache::new(1 << 20);
    assert_eq!(fetched(&open_with(&store, &cache), &store, 0..4), 4);
    assert_eq!(fetched(&open_with(&store, &cache), &store, 0..4), 0);
}

#[test]
fn the_same_bytes_under_other_metadata_are_decoded_anew() {
    let folder = tempfile::tempdir().unwrap();
    let store = LocalStore::new(&folder);
    let shuffled = |dtype: &str| {
        let filter = r#""filters": [{"id": "shuffle", "elementsize": 1}]"#;
        v2_document(&format!(r#""shape": [4096], "chunks": [4096], "dtype": "{dtype}", {filter}"#))
    };
    put(&store, "0", [0, 1].repeat(4096));
    std::thread::sleep(TICK);
    let cache = ChunkCache::new(1 << 20);
    for (dtype, expected) in [("<u2", 256), (">u2", 1), ("<u2", 256)] {
        put(&store, ".zarray", shuffled(dtype));
        assert_eq!(open_with(folder.path(), &cache).read::<u16>(s![9]).unwrap(), expected);
    }
}

#[rstest]
fn a_file_that_is_changed_in_place_or_deleted_is_not_read_from_the_cache(
    #[values(false, true)] is_sharded: bool,
    #[values(Duration::ZERO, TICK)] pause: Duration,
) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("c/0");
    let writer = builder(1, is_sharded).create(folder.path()).unwrap();
    let versions = [1_u8, 2].map(|value| {
        writer.write(.., value).unwrap();
        std::fs::read(&file).unwrap()
    });
    let array = open_with(folder.path(), &ChunkCache::new(1 << 20));
    let modified = std::fs::metadata(&file).unwrap().modified().unwrap();
    for turn in 0..6 {
        std::fs::write(&file, &versions[turn % 2]).unwrap();
        // As `cp -p` and `rsync --inplace` do.
        std::fs::File::open(&file).unwrap().set_modified(modified).unwrap();
        for _ in 0..2 {
            assert_eq!(array.read::<u8>(s![5]).unwrap(), turn as u8 % 2 + 1);
            std::thread::sleep(pause);
        }
        assert_eq!(array.read::<u8>(s![5]).unwrap(), turn as u8 % 2 + 1);
    }
    std::fs::remove_file(&file).unwrap();
    assert_eq!(array.read::<u8>(s![5]).unwrap(), 0);
}

#[rstest]
fn a_server_is_asked_whether_a_cached_chunk_is_current(#[values(false, true)] is_sharded: bool) {
    let store = MemoryStore::default();
    let writer = builder(1, is_sharded).create(&store).unwrap();
    let server = HttpServer::serve(Arc::new(store));
    let array = open_with(server.url().as_str(), &ChunkCache::new(1 << 20));
    for value in [1_u8, 2, 0, 3] {
        writer.write(.., value).unwrap();
        assert_eq!(array.read::<u8>(s![5]).unwrap(), value);
        server.take_log();
        assert_eq!(array.read::<u8>(s![6]).unwrap(), value);
        // An absent chunk is a reason to look at the document.
        assert_eq!(server.take_log().len(), if value == 0 { 2 } else { 1 });
    }
}

#[test]
fn a_store_that_cannot_name_its_versions_is_never_cached() {
    let inner = MemoryStore::default();
    builder(1, false).create(&inner).unwrap().write(.., 7_u8).unwrap();
    let store = CountingStore::new(Arc::new(Hooked::new(&inner, |_, _| Ok(()))) as Arc<dyn Store>);
    let array = open_with(&store, &ChunkCache::new(1 << 20));
    (0..3).for_each(|_| assert_eq!(fetched(&array, &store, 0..1), 1));
}

#[rstest]
fn cached_chunks_of_strings_and_in_another_order_read_alike(
    #[values(false, true)] is_sharded: bool,
) {
    let store = counting();
    let builder = Array::builder([80, 60], DataType::String).chunks([40, 60]);
    let builder = builder.filters([CodecSpec::new("transpose").with("order", vec![1, 0])]);
    let builder = builder.compressors([]);
    let builder = if is_sharded { builder.shards([80, 60]) } else { builder };
    let names = Vec::from_iter((0..80 * 60).map(|at| format!("né {at}")));
    builder.create(&store).unwrap().write(.., &names).unwrap();
    let array = open_with(&store, &ChunkCache::new(1 << 20));
    array.read::<Vec<String>>(s![.., 0]).unwrap();
    store.take_counts();
    for column in [0, 7, 59] {
        let expected = Vec::from_iter(names[column..].iter().step_by(60).cloned());
        assert_eq!(array.read::<Vec<String>>(s![.., column as u64]).unwrap(), expected);
    }
    assert_eq!(store.take_counts().bytes_read, 0);
}
