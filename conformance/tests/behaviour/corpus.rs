//! Stores that other projects wrote, against the digests of what zarr-python reads from them.

use std::path::PathBuf;

use conformance::sha256;
use zarr_array::store::{LocalStore, MemoryStore};
use zarr_array::{Array, Group, Node, Result, Values};

use crate::support::*;

/// What is expected of the arrays that the corpus has no digest for. `generator/corpus.py` makes it.
const SUPPLEMENT: &str = include_str!("../../corpus.tsv");

fn corpus() -> PathBuf {
    std::env::var_os("ZARRKIT_CORPUS").expect("ZARRKIT_CORPUS is not set").into()
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|row| row.split('\t').collect())
}

fn read(folder: PathBuf, format: &str) -> Result<Values> {
    if format == "3" || !folder.join("zarr.json").exists() {
        return Array::open(folder)?.read(..);
    }
    // v3 would win here, and the row is for v2.
    let v2_only = MemoryStore::default();
    for (key, bytes) in contents(&LocalStore::new(folder)) {
        if key != "zarr.json" {
            put(&v2_only, &key, bytes);
        }
    }
    Array::open(&v2_only)?.read(..)
}

#[derive(Debug)]
enum Expected<'a> {
    Digest(&'a str),
    /// An error that holds these words.
    Refusal(&'a str),
}

fn supplement(path: &str, format: &str) -> Expected<'static> {
    let row = rows(SUPPLEMENT).find(|row| row[..2] == [path, format]).unwrap_or_default();
    match row[..] {
        [_, _, "", digest] => Expected::Digest(digest),
        [_, _, words, ""] => Expected::Refusal(words),
        _ => panic!("{path} (v{format}) has no digest, and no row in corpus.tsv"),
    }
}

#[test]
#[ignore = "needs ZARRKIT_CORPUS, a folder of stores with an expected.tsv"]
fn every_array_matches_its_digest_or_names_what_is_unsupported() {
    let table = std::fs::read_to_string(corpus().join("expected.tsv")).unwrap();
    let mut matched = 0;
    let mut refused = 0;
    let mut wrong = Vec::new();
    for row in rows(&table) {
        let [path, format, .., digest] = row[..] else { panic!("a short row: {row:?}") };
        let expected =
            if digest.is_empty() { supplement(path, format) } else { Expected::Digest(digest) };
        let found = read(corpus().join(path), format).map(|values| sha256(&values.to_bytes()));
        match (&found, &expected) {
            (Ok(found), Expected::Digest(digest)) if found == digest => matched += 1,
            (Err(error), Expected::Refusal(words)) if error.to_string().contains(words) => {
                refused += 1;
            }
            _ => wrong.push(format!("{path} (v{format}): {found:?}, and not {expected:?}")),
        }
    }
    println!("{matched} match, and {refused} are refused");
    assert!(wrong.is_empty() && matched > 0, "{wrong:#?}");
}

fn all_arrays(root: &str) -> Vec<(String, Values)> {
    let mut arrays = Vec::new();
    for (path, node) in Group::open(corpus().join(root)).unwrap().walk().unwrap() {
        if let Node::Array(array) = node.unwrap() {
            arrays.push((path, array.read(..).unwrap()));
        }
    }
    arrays
}

#[test]
#[ignore = "needs ZARRKIT_CORPUS, a folder of stores with an expected.tsv"]
fn a_packed_store_reads_like_its_unpacked_twin() {
    let files = LocalStore::new(corpus()).walk("scverse-anndata").unwrap();
    let (archive, _) = files.iter().find(|(key, _)| key.ends_with(".zip")).unwrap();
    let expected = all_arrays(archive.trim_end_matches(".zip"));
    assert!(!expected.is_empty());
    assert_eq!(all_arrays(archive), expected);
}
