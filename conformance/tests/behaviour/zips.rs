//! Zip archives.

use std::io::{Cursor, Write};
use std::sync::Arc;

use rstest::rstest;
use zarr_array::store::{ByteRange, CountingStore, MemoryStore, Store, ZipStore, ZipWriter, suite};
use zarr_array::{Array, Location, s};
use zip::CompressionMethod;

use crate::support::*;

fn archive(entries: &[(&str, &[u8])], method: CompressionMethod) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(name, zip::write::SimpleFileOptions::DEFAULT.compression_method(method))
            .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn open(archive: &[u8]) -> Result<ZipStore, zarr_array::store::Error> {
    let store = MemoryStore::default();
    put(&store, "a.zip", archive);
    ZipStore::open(Arc::new(store), "a.zip")
}

fn replaced(bytes: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
        bytes[at..at + to.len()].copy_from_slice(to);
    }
    bytes
}

#[test]
fn stored_and_deflated_archives_pass_the_suite() {
    for method in [CompressionMethod::STORE, CompressionMethod::DEFLATE] {
        let store = open(&archive(suite::CONTENTS, method)).unwrap();
        suite::check_reads(&store);
        suite::check_listing(&store);
    }
}

#[test]
fn the_last_entry_of_a_name_counts() {
    let twice = replaced(
        &archive(&[("name1", b"old"), ("name2", b"new")], CompressionMethod::STORE),
        b"name2",
        b"name1",
    );
    assert_eq!(get(&open(&twice).unwrap(), "name1"), "new");
}

#[test]
fn damage_is_an_error() {
    let intact = archive(&[("key", b"contents")], CompressionMethod::STORE);
    let changed = open(&replaced(&intact, b"contents", b"Contents")).unwrap();
    assert!(
        changed
            .get("key", zarr_array::store::ByteRange::ALL, None)
            .unwrap_err()
            .to_string()
            .contains("checksum")
    );
    assert!(open(&intact[..intact.len() - 5]).unwrap_err().to_string().contains("a.zip"));
}

#[test]
fn an_archive_is_written_once_and_read_in_place_by_range() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.zip");
    let writer = ZipWriter::create(&path).unwrap();
    let array = bytes_array(&[1 << 22])
        .chunks([1 << 16])
        .shards([1 << 22])
        .create(Location::new(writer.store().clone()).join("a/b").unwrap())
        .unwrap();
    array.write(.., 1_u8).unwrap();
    array.write(s![5], 2_u8).unwrap();
    assert!(!path.exists());
    writer.finish().unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    let zip = zip::ZipArchive::new(std::fs::File::open(&path).unwrap()).unwrap();
    assert_eq!((zip.len(), zip.has_duplicate_names()), (4, false));

    assert_fails(Array::open(path.join("a/b")).unwrap().write(s![0], 1_u8), &["cannot be written"]);
    let file = CountingStore::new(Arc::new(zarr_array::store::LocalStore::new(&folder)));
    let array = Array::open(
        Location::new(ZipStore::open(Arc::new(file.clone()), "data.zip").unwrap())
            .join("a/b")
            .unwrap(),
    )
    .unwrap();
    file.take_counts();
    assert_eq!(array.read::<Vec<u8>>(s![4..6]).unwrap(), [1, 2]);
    assert!(file.take_counts().bytes_read < 70_000);
}

#[test]
fn an_entry_that_would_inflate_to_too_much_is_refused() {
    let zeros = vec![0; 100 << 20];
    let bomb = archive(&[("key", &zeros)], CompressionMethod::DEFLATE);
    let refusal = |archive: &[u8]| {
        open(archive).unwrap().get("key", ByteRange::Suffix(4), None).unwrap_err().to_string()
    };
    assert!(refusal(&bomb).contains("would inflate to 104857600, past the limit of 67108864"));
    let size = (zeros.len() as u32).to_le_bytes();
    let boast = replaced(&bomb, &size, &0xf000_0000_u32.to_le_bytes());
    assert!(refusal(&boast).contains("claims more bytes than deflate can pack"));
}

#[test]
fn damage_is_found_in_an_entry_that_is_read_range_by_range() {
    let intact = archive(&[("key", b"first and last")], CompressionMethod::STORE);
    let store = open(&replaced(&intact, b"first", b"First")).unwrap();
    let end = store.get("key", ByteRange::Suffix(4), None).unwrap().unwrap();
    let rest = store.get("key", ByteRange::Span(0..10), end.version.as_ref());
    assert!(rest.unwrap_err().to_string().contains("checksum"));
}

#[test]
fn a_chunk_may_inflate_to_what_its_metadata_says() {
    let store = MemoryStore::default();
    let array = bytes_array(&[80 << 20]).chunks([80 << 20]).create(&store).unwrap();
    array.write(s![-1], 7_u8).unwrap();
    let entries = [("zarr.json", &get(&store, "zarr.json")[..]), ("c/0", &get(&store, "c/0"))];
    let zipped = Location::new(open(&archive(&entries, CompressionMethod::DEFLATE)).unwrap());
    assert_eq!(Array::open(&zipped).unwrap().read::<Vec<u8>>(s![-2..]).unwrap(), [0, 7]);
    let copy = MemoryStore::default();
    let target = Location::new(copy.clone());
    zarr_tools::copy(&zipped, &target, &Default::default()).unwrap();
    assert!(contents(&copy) == contents(&store));
}

#[test]
fn a_shard_may_not_inflate_past_the_limit_that_was_set_for_chunks() {
    let store = MemoryStore::default();
    let builder = bytes_array(&[80 << 20]).chunks([1 << 20]).shards([80 << 20]);
    builder.create(&store).unwrap().write(.., 7_u8).unwrap();
    let entries = [("zarr.json", &get(&store, "zarr.json")[..]), ("c/0", &get(&store, "c/0"))];
    let zipped = archive(&entries, CompressionMethod::DEFLATE);
    let read = |limit: usize| {
        let location = Location::new(open(&zipped).unwrap());
        let location = location.with_options(|options| options.max_chunk_size = limit);
        Array::open(location).unwrap().read::<Vec<u8>>(s![-1])
    };
    assert_eq!(read(100 << 20).unwrap(), [7]);
    let refusal = read(2 << 20).unwrap_err().to_string();
    assert!(refusal.contains("limit of 2097152"), "{refusal}");
}

/// The array 1, 2, 3, 4 with a chunk for each cell, and `others` more entries.
fn zipped_array(others: usize) -> Vec<u8> {
    let store = MemoryStore::default();
    bytes_array(&[4]).chunks([1]).create(&store).unwrap().write(.., [1_u8, 2, 3, 4]).unwrap();
    (0..others).for_each(|nth| put(&store, &format!("other{nth}"), "x"));
    let contents = contents(&store);
    let entries = Vec::from_iter(contents.iter().map(|(key, bytes)| (&key[..], &bytes[..])));
    archive(&entries, CompressionMethod::STORE)
}

/// Overwrites the directory's record of `c/2`, whose name is at 46.
fn with_record(archive: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    let is_record = |part: &[u8]| part.starts_with(b"PK\x01\x02") && part.ends_with(b"c/2");
    let record = archive.windows(49).position(is_record).unwrap();
    let mut archive = archive.to_vec();
    archive[record + at..][..bytes.len()].copy_from_slice(bytes);
    archive
}

#[rstest]
#[case::another_chunk(46, b"c/0")]
#[case::a_later_chunk(46, b"c/3")]
#[case::outside_the_shape(46, b"c/6")]
#[case::no_chunk(46, b"c/x")]
#[case::a_folder(46, b"c//")]
#[case::no_text(46, b"c/\xb2")]
#[case::method(10, &[8])]
#[case::checksum(16, &[0; 4])]
#[case::sizes_and_checksum(16, &[0; 12])]
#[case::the_place_of_another_entry(42, &[0; 4])]
fn a_directory_that_disagrees_with_an_entry_is_damage(
    #[case] at: usize,
    #[case] bytes: &[u8],
    #[values(0, 4100)] others: usize,
) {
    let damaged = with_record(&zipped_array(others), at, bytes);
    let root = || Location::new(open(&damaged).unwrap());
    let array = Array::open(root()).unwrap();
    assert_fails(array.read::<u8>(s![2]), &["c/2", "directory"]);
    assert_eq!(array.read::<u8>(s![1]).unwrap(), 2);

    let findings = zarr_tools::verify(root()).unwrap();
    let is_damage = |problem: &_| matches!(problem, zarr_tools::Problem::Damaged(_));
    assert!(findings.iter().any(|found| found.key == "c/2" && is_damage(&found.problem)));
    let target = Location::new(MemoryStore::default());
    assert_fails(zarr_tools::copy(root(), &target, &Default::default()), &["directory"]);
}

#[test]
fn a_directory_that_counts_too_few_entries_is_damage() {
    let mut archive = zipped_array(0);
    let end_record = archive.len() - 22;
    archive[end_record + 8] -= 1;
    archive[end_record + 10] -= 1;
    assert!(open(&archive).unwrap_err().to_string().contains("more entries than it counts"));
}

#[test]
fn an_absent_key_costs_a_large_archive_few_requests() {
    let file = counting();
    put(&file, "a.zip", zipped_array(4100));
    let store = ZipStore::open(Arc::new(file.clone()), "a.zip").unwrap();
    file.take_counts();
    assert!(store.get("c/7", ByteRange::ALL, None).unwrap().is_none());
    assert!(store.get("c/8", ByteRange::ALL, None).unwrap().is_none());
    assert_eq!(file.take_counts().reads, 4);
}

#[test]
fn sizes_may_follow_the_bytes_or_stand_in_an_extra_field() {
    let options =
        zip::write::SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::STORE);
    let mut streamed = zip::ZipWriter::new_stream(Vec::new());
    streamed.start_file("./key", options).unwrap();
    streamed.write_all(b"contents").unwrap();
    let mut large = zip::ZipWriter::new(Cursor::new(Vec::new()));
    large.start_file("key", options.large_file(true)).unwrap();
    large.write_all(b"contents").unwrap();
    for archive in [streamed.finish().unwrap().into_inner(), large.finish().unwrap().into_inner()] {
        assert_eq!(get(&open(&archive).unwrap(), "key"), "contents");
    }
}
