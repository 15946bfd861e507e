//! Stores that other projects wrote, against the digests of what zarr-python reads from them.

use std::path::PathBuf;

use conformance::sha256;
use zarr_array::store::{LocalStore, MemoryStore, Store};
use zarr_array::{Array, Group, Node, Result, Values};

use crate::support::*;

fn corpus() -> PathBuf {
    std::env::var_os("ZARRKIT_CORPUS").expect("ZARRKIT_CORPUS is not set").into()
}

fn read(folder: PathBuf, format: &str) -> Result<Values> {
    if format == "3" || !folder.join("zarr.json").exists() {
        return Array::open(folder)?.read(..);
    }
    // v3 would win here, and the row is for v2.
    let v2_only = MemoryStore::default();
    contents(&LocalStore::new(folder))
        .iter()
        .filter(|(key, _)| *key != "zarr.json")
        .for_each(|(key, bytes)| put(&v2_only, key, bytes));
    Array::open(&v2_only)?.read(..)
}

#[test]
#[ignore = "needs ZARRKIT_CORPUS, a folder of stores with an expected.tsv"]
fn every_array_matches_its_digest_or_names_what_is_unsupported() {
    let table = std::fs::read_to_string(corpus().join("expected.tsv")).unwrap();
    let (mut matched, mut read_anyway, mut refused, mut wrong) = (0, 0, 0, Vec::new());
    for row in table.lines().skip(1) {
        let [path, format, .., digest] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("a short row: {row}")
        };
        let is_clear = |error: &str| {
            ["unsupported", "no array-to-bytes codec", "cannot come before", "an intact one"]
                .iter()
                .any(|cause| error.contains(cause))
        };
        match read(corpus().join(path), format) {
            Ok(values) if sha256(&values.to_bytes()) == digest => matched += 1,
            Ok(_) if digest.is_empty() => read_anyway += 1,
            Err(error) if digest.is_empty() && is_clear(&error.to_string()) => refused += 1,
            other => wrong.push(format!(
                "{path} (v{format}): {:?}",
                other.map(|_| "other values").map_err(|error| error.to_string())
            )),
        }
    }
    println!(
        "{matched} match; of those with no digest, {read_anyway} are read and {refused} are refused"
    );
    assert!(wrong.is_empty() && matched > 0, "{wrong:#?}");
}

#[test]
#[ignore = "needs ZARRKIT_CORPUS, a folder of stores with an expected.tsv"]
fn a_packed_store_reads_like_its_unpacked_twin() {
    let archive = LocalStore::new(corpus())
        .walk("scverse-anndata")
        .unwrap()
        .into_iter()
        .find(|(key, _)| key.ends_with(".zip"))
        .unwrap()
        .0;
    let (packed, unpacked) = (
        Group::open(corpus().join(&archive)).unwrap(),
        Group::open(corpus().join(archive.trim_end_matches(".zip"))).unwrap(),
    );
    let arrays = |root: Group| -> Vec<(String, Values)> {
        let read = |(path, node): (String, Result<Node>)| {
            if let Node::Array(array) = node.unwrap() {
                Some((path, array.read(..).unwrap()))
            } else {
                None
            }
        };
        root.walk().unwrap().into_iter().filter_map(read).collect()
    };
    let expected = arrays(unpacked);
    assert!(!expected.is_empty());
    assert_eq!(arrays(packed), expected);
}
