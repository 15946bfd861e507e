//! Zip archives.

use std::io::{Cursor, Write};
use std::sync::Arc;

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
    zarr_array::tools::copy_at(&zipped, &target, &Default::default(), &|_, _| ()).unwrap();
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
